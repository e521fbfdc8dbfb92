//! A random configuration of `terraform_data`, and random edits to it.

use rand::prelude::*;

/// The root module calls the second, which calls the third.
const FOLDERS: [&str; 3] = [".", "m", "m/m"];

pub struct Config {
    rng: StdRng,
    modules: [Module; 3],
    /// Names not yet used. Their order is random, so that it says nothing of the dependencies.
    names: Vec<String>,
}

#[derive(Default)]
struct Module {
    /// Each may use only those before it, so there is no cycle.
    blocks: Vec<Block>,
    /// What the output `out` holds.
    output: Vec<Use>,
    /// For `moved` blocks: the old name and the new.
    renames: Vec<(String, String)>,
}

/// A resource, or the call to the next module.
#[derive(Clone, Default)]
struct Block {
    name: String,
    is_call: bool,
    expansion: Expansion,
    uses: Vec<Use>,
    input: u32,
    trigger: u32,
    create_before_destroy: bool,
    ignore_changes: Option<&'static str>,
    /// It lasts one round, or nothing more would happen.
    trouble: Option<Trouble>,
}

#[derive(Clone, Default)]
enum Expansion {
    #[default]
    Single,
    Count(usize),
    ForEach(Vec<&'static str>),
}

#[derive(Clone, Copy, PartialEq)]
enum Trouble {
    PreventDestroy,
    /// The first instance is created, and left tainted.
    FailingProvisioner,
    /// Fails during the apply, before anything is created.
    FailingPrecondition,
}

#[derive(Clone)]
struct Use {
    /// A block's name. Without one, the module's variable.
    target: Option<String>,
    place: Argument,
    attribute: &'static str,
    first_instance_only: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Argument {
    Input,
    TriggersReplace,
    DependsOn,
    ReplaceTriggeredBy,
}

impl Config {
    pub fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut names: Vec<_> = (0..100).map(|number| format!("r{number}")).collect();
        names.shuffle(&mut rng);
        let mut config = Self { rng, modules: Default::default(), names };
        let depth = *[1, 2, 2, 3].choose(&mut config.rng).unwrap();
        for level in 0..depth {
            for _ in 0..config.rng.random_range(if level == 0 { 3..7 } else { 1..4 }) {
                config.add(level, false);
            }
            if level + 1 < depth {
                config.add(level, true);
            }
            for at in 0..config.modules[level].blocks.len() {
                config.rewire(level, at);
            }
            let end = config.modules[level].blocks.len();
            config.modules[level].output = config.random_uses(level, end);
        }
        config
    }

    /// Makes a few edits, and returns the flags to apply them with.
    pub fn edit(&mut self) -> Vec<String> {
        for block in self.modules.iter_mut().flat_map(|module| &mut module.blocks) {
            block.trouble = None;
        }
        for _ in 0..self.rng.random_range(1..7) {
            let levels: Vec<_> = (0..3).filter(|it| !self.modules[*it].blocks.is_empty()).collect();
            let level = levels.choose(&mut self.rng).copied().filter(|_| self.rng.random());
            self.edit_module(level.unwrap_or(0));
        }
        let block = self.modules[0].blocks.choose(&mut self.rng);
        match (self.rng.random_range(0..12), block) {
            (0, Some(block)) => vec![format!("-target={}", block.address())],
            (1, Some(block)) if !block.is_call => {
                vec![format!("-replace={}{}", block.address(), block.expansion.first_key())]
            }
            _ => Vec::new(),
        }
    }

    fn edit_module(&mut self, level: usize) {
        let count = self.modules[level].blocks.len();
        if count == 0 {
            return self.add(level, false);
        }
        let at = self.rng.random_range(0..count);
        let (rng, module) = (&mut self.rng, &mut self.modules[level]);
        let block = &mut module.blocks[at];
        match rng.random_range(0..22) {
            0..3 => block.input += 1,
            3..7 => block.trigger += 1,
            7..9 => block.expansion = block.expansion.resized(rng),
            9 => block.expansion = Expansion::random(rng),
            10 => block.create_before_destroy ^= true,
            11 => block.ignore_changes = random_ignore_changes(rng, 2),
            12 | 13 => {
                block.trigger += 1;
                block.trouble = Some(Trouble::FailingProvisioner);
            }
            14 => {
                block.trigger += 1;
                block.trouble =
                    [Trouble::PreventDestroy, Trouble::FailingPrecondition].choose(rng).copied();
            }
            15 if !block.is_call => {
                let new = self.names.pop().unwrap();
                let old = std::mem::replace(&mut block.name, new.clone());
                let uses =
                    module.blocks.iter_mut().flat_map(|it| &mut it.uses).chain(&mut module.output);
                uses.filter(|it| it.target.as_ref() == Some(&old))
                    .for_each(|it| it.target = Some(new.clone()));
                module.renames.push((old, new));
            }
            16 | 17 => _ = module.blocks.remove(at),
            // Moving a block to the end turns its dependencies round.
            18 => {
                module.blocks[at..].rotate_left(1);
                self.rewire(level, count - 1);
            }
            19 => self.rewire(level, at),
            _ => self.add(level, false),
        }
    }

    fn add(&mut self, level: usize, is_call: bool) {
        let at = self.rng.random_range(0..=self.modules[level].blocks.len());
        let block = Block {
            name: if is_call { "m".into() } else { self.names.pop().unwrap() },
            is_call,
            expansion: Expansion::random(&mut self.rng),
            uses: self.random_uses(level, at),
            create_before_destroy: self.rng.random_ratio(1, 5),
            ignore_changes: random_ignore_changes(&mut self.rng, 8),
            trouble: self.rng.random_ratio(1, 30).then_some(Trouble::FailingProvisioner),
            ..Block::default()
        };
        self.modules[level].blocks.insert(at, block);
    }

    fn rewire(&mut self, level: usize, at: usize) {
        self.modules[level].blocks[at].uses = self.random_uses(level, at);
    }

    fn random_uses(&mut self, level: usize, before: usize) -> Vec<Use> {
        use Argument::{DependsOn, Input, ReplaceTriggeredBy, TriggersReplace};
        let blocks = self.modules[level].blocks[..before].iter().map(|it| Some(it.name.clone()));
        let targets: Vec<_> = blocks.chain((level > 0).then_some(None)).collect();
        let places =
            [Input, Input, Input, TriggersReplace, TriggersReplace, DependsOn, ReplaceTriggeredBy];
        let rng = &mut self.rng;
        let uses = (0..rng.random_range(1..3)).filter_map(|_| {
            Some(Use {
                target: targets.choose(rng)?.clone(),
                place: *places.choose(rng)?,
                attribute: ["id", "output", "input"].choose(rng)?,
                first_instance_only: rng.random_ratio(1, 6),
            })
        });
        uses.collect()
    }

    /// Whether something refers to one instance of the resource of this name, and so need not wait
    /// for the others.
    pub fn is_used_by_key(&self, name: &str) -> bool {
        let mut uses = self.modules.iter().flat_map(|module| {
            module.blocks.iter().flat_map(|block| &block.uses).chain(&module.output)
        });
        uses.any(|it| it.first_instance_only && it.target.as_deref() == Some(name))
    }

    /// Whether there is a resource block at this address, which has no keys.
    pub fn declares(&self, address: &str) -> bool {
        let (callers, rest) = self.modules.split_at(address.matches("module.").count());
        callers.iter().all(|module| module.blocks.iter().any(|block| block.is_call))
            && rest[0].blocks.iter().any(|block| address.ends_with(&block.address()))
    }

    pub fn has_failing_precondition(&self) -> bool {
        let mut blocks = self.modules.iter().flat_map(|module| &module.blocks);
        blocks.any(|block| block.trouble == Some(Trouble::FailingPrecondition))
    }

    /// Each file's path and text.
    pub fn files(&self) -> Vec<(String, String)> {
        let file =
            |(folder, module): (&&str, &Module)| (format!("{folder}/main.tf"), module.text());
        FOLDERS.iter().zip(&self.modules).map(file).collect()
    }
}

fn random_ignore_changes(rng: &mut StdRng, one_in: u32) -> Option<&'static str> {
    let choice = ["[input]", "[triggers_replace]", "all"].choose(rng).copied();
    choice.filter(|_| rng.random_ratio(1, one_in))
}

impl Expansion {
    fn random(rng: &mut StdRng) -> Self {
        [Self::Single, Self::Single, Self::Count(0), Self::ForEach(Vec::new())]
            .choose(rng)
            .unwrap()
            .resized(rng)
    }

    fn resized(&self, rng: &mut StdRng) -> Self {
        match self {
            Self::Single => Self::Single,
            Self::Count(_) => Self::Count(*[0, 1, 1, 2, 2, 3].choose(rng).unwrap()),
            Self::ForEach(_) => {
                Self::ForEach(["a", "b", "c"].into_iter().filter(|_| rng.random()).collect())
            }
        }
    }

    fn is_empty(&self) -> bool {
        matches!(self, Self::Count(0)) || matches!(self, Self::ForEach(keys) if keys.is_empty())
    }

    fn first_key(&self) -> String {
        match self {
            Self::Single => String::new(),
            Self::Count(_) => "[0]".into(),
            Self::ForEach(keys) => format!("[{:?}]", keys.first().unwrap_or(&"a")),
        }
    }

    /// The argument that makes the instances, and an expression for an instance's key.
    fn text(&self) -> (String, &'static str) {
        match self {
            Self::Single => (String::new(), "0"),
            Self::Count(count) => (format!("count = {count}"), "count.index"),
            Self::ForEach(keys) => (format!("for_each = toset({keys:?})"), "each.key"),
        }
    }
}

impl Module {
    fn text(&self) -> String {
        let mut text = String::from("variable \"in\" { default = \"\" }\n");
        text.extend((0..self.blocks.len()).map(|at| self.block_text(at)));
        let output = self.values(&self.output, self.blocks.len(), |_| true);
        text += &format!("output \"out\" {{ value = [{output}] }}\n");
        for (old, new) in &self.renames {
            text += &format!(
                "moved {{\n  from = terraform_data.{old}\n  to = terraform_data.{new}\n}}\n"
            );
        }
        text
    }

    fn block_text(&self, at: usize) -> String {
        let block = &self.blocks[at];
        let (expansion, key) = block.expansion.text();
        let values = |place| self.values(&block.uses, at, |it| it == place);
        let (inputs, triggers) = (values(Argument::Input), values(Argument::TriggersReplace));
        let depends_on = self.targets(block, at, Argument::DependsOn).map(Block::address);
        let mut lines = vec![expansion, list("depends_on", depends_on)];
        let header = if block.is_call {
            lines.push("source = \"./m\"".into());
            lines.push(format!(
                "in = [{}, {key}, [{inputs}], [{triggers}]]",
                block.input + block.trigger
            ));
            "module \"m\"".into()
        } else {
            lines.push(format!("input = [{}, {key}, {inputs}]", block.input));
            lines.push(format!("triggers_replace = [{}, {triggers}]", block.trigger));
            lines.extend(self.lifecycle(at));
            if block.trouble == Some(Trouble::FailingProvisioner) {
                let command = format!("contains([0, \"a\"], {key}) ? \"exit 1\" : \"exit 0\"");
                lines.push(format!("provisioner \"local-exec\" {{ command = {command} }}"));
            }
            format!("resource \"terraform_data\" \"{}\"", block.name)
        };
        lines.retain(|line| !line.is_empty());
        format!("{header} {{\n  {}\n}}\n", lines.join("\n  "))
    }

    fn lifecycle(&self, at: usize) -> Vec<String> {
        let block = &self.blocks[at];
        let watched = self.targets(block, at, Argument::ReplaceTriggeredBy);
        let watched =
            watched.filter(|it| !it.is_call && !it.expansion.is_empty()).map(Block::address);
        let trouble = match block.trouble {
            Some(Trouble::PreventDestroy) => "prevent_destroy = true",
            Some(Trouble::FailingPrecondition) => {
                "precondition {\n      condition = timestamp() == var.in\n      \
                 error_message = \"Never.\"\n    }"
            }
            Some(Trouble::FailingProvisioner) | None => "",
        };
        let rules = [
            if block.create_before_destroy { "create_before_destroy = true" } else { "" }.into(),
            block.ignore_changes.map(|it| format!("ignore_changes = {it}")).unwrap_or_default(),
            list("replace_triggered_by", watched),
            trouble.into(),
        ];
        let rules: Vec<_> = rules.into_iter().filter(|rule| !rule.is_empty()).collect();
        if rules.is_empty() {
            return Vec::new();
        }
        vec![format!("lifecycle {{\n    {}\n  }}", rules.join("\n    "))]
    }

    /// A use whose target has been removed, or moved after `before`, counts for nothing.
    fn find(&self, it: &Use, before: usize) -> Option<&Block> {
        self.blocks[..before].iter().find(|block| Some(&block.name) == it.target.as_ref())
    }

    fn targets<'a>(
        &'a self,
        block: &'a Block,
        at: usize,
        place: Argument,
    ) -> impl Iterator<Item = &'a Block> {
        block
            .uses
            .iter()
            .filter(move |it| it.place == place)
            .filter_map(move |it| self.find(it, at))
    }

    fn values(&self, uses: &[Use], before: usize, wanted: impl Fn(Argument) -> bool) -> String {
        let values = uses.iter().filter(|it| wanted(it.place)).filter_map(|it| match it.target {
            None => Some("var.in".into()),
            Some(_) => self.find(it, before).map(|block| block.value(it)),
        });
        values.collect::<Vec<_>>().join(", ")
    }
}

impl Block {
    fn address(&self) -> String {
        format!("{}.{}", if self.is_call { "module" } else { "terraform_data" }, self.name)
    }

    fn value(&self, it: &Use) -> String {
        let (address, attribute) =
            (self.address(), if self.is_call { "out" } else { it.attribute });
        match &self.expansion {
            Expansion::Single => format!("{address}.{attribute}"),
            expansion if it.first_instance_only && !expansion.is_empty() => {
                format!("{address}{}.{attribute}", expansion.first_key())
            }
            Expansion::Count(_) => format!("{address}[*].{attribute}"),
            Expansion::ForEach(_) => format!("[for it in {address} : it.{attribute}]"),
        }
    }
}

/// `NAME = [ITEMS]`, or nothing if there are none.
fn list(name: &str, items: impl Iterator<Item = String>) -> String {
    let items = items.collect::<Vec<_>>().join(", ");
    if items.is_empty() { items } else { format!("{name} = [{items}]") }
}
