//! What expressions refer to, found without evaluating them.

use std::fmt;

use super::body::Item;
use super::expr::{Access, Form, Loop, Piece};
use super::{Block, Body, Expr, Traversal};
use crate::addr::{InstanceKey, Mode, Name, Resource};
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::value::Step;

/// A mention of something that has a value: `var.zones[0]`, `aws_vpc.main.id`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub subject: Subject,
    /// The attributes and literal indexes after the subject, up to the first that is neither.
    pub steps: Vec<Step>,
    /// The subject and the steps.
    pub span: Span,
}

/// It prints as it is written: `var.zones`, `data.aws_ami.base`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    Variable(Name),
    Local(Name),
    /// The whole resource, with all its instances.
    Resource(Resource),
    /// The whole call, with all its instances and outputs.
    Module(Name),
    CountIndex,
    EachKey,
    EachValue,
    /// `self`.
    This,
    PathModule,
    PathRoot,
    PathCwd,
    /// `terraform.workspace` or `tofu.workspace`.
    Workspace,
    /// `terraform.applying` or `tofu.applying`.
    Applying,
}

impl Reference {
    /// The literal instance key that directly follows a resource or module call, if one does.
    pub fn key(&self) -> InstanceKey {
        match self.steps.first() {
            Some(Step::Index(index)) => InstanceKey::Int(*index as u64),
            Some(Step::Key(key)) => InstanceKey::Str(key.clone()),
            Some(Step::Attr(_)) | None => InstanceKey::None,
        }
    }

    /// The name after the subject and its literal key: a module's output, a resource's attribute.
    pub fn attribute(&self) -> Option<&Name> {
        match self.steps.as_slice() {
            [Step::Attr(name), ..] | [_, Step::Attr(name), ..] => Some(name),
            _ => None,
        }
    }

    /// Reads a reference from a traversal, as `depends_on` lists them.
    pub fn from_traversal(traversal: &Traversal) -> Result<Self, Diagnostic> {
        let Traversal { root, steps, span } = traversal;
        let subject = Subject::read(root, steps).map_err(|problem| problem.at(span))?;
        let steps = steps[subject.steps_taken(root)..].to_vec();
        Ok(Self { subject, steps, span: span.clone() })
    }
}

impl Subject {
    fn read(root: &Name, steps: &[Step]) -> Result<Self, Diagnostic> {
        let name = |at: usize, example: &str| match steps.get(at) {
            Some(Step::Attr(name)) => Ok(name.clone()),
            _ => Err(Diagnostic::error(format!("Incomplete reference to \"{root}\""))
                .detail(format!("Write it with dots and in full, as in `{root}.{example}`."))),
        };
        let one_of = |choices: &[(&str, Subject)]| {
            let given = name(0, choices[0].0)?;
            let found = choices.iter().find(|(choice, _)| **choice == *given);
            found.map(|(_, subject)| subject.clone()).ok_or_else(|| {
                let all: Vec<_> = choices.iter().map(|(it, _)| format!("`{root}.{it}`")).collect();
                Diagnostic::error(format!("There is no {root}.{given}"))
                    .detail(format!("Use {}.", all.join(" or ")))
                    .suggest(&given, choices.iter().map(|(choice, _)| choice))
            })
        };
        let resource = |mode| {
            Ok(Self::Resource(Resource::new(mode, name(0, "TYPE.NAME")?, name(1, "TYPE.NAME")?)))
        };
        match &**root {
            "var" => name(0, "NAME").map(Self::Variable),
            "local" => name(0, "NAME").map(Self::Local),
            "module" => name(0, "NAME").map(Self::Module),
            "data" => resource(Mode::Data),
            "ephemeral" => resource(Mode::Ephemeral),
            "resource" => resource(Mode::Managed),
            "self" => Ok(Self::This),
            "count" => one_of(&[("index", Self::CountIndex)]),
            "each" => one_of(&[("key", Self::EachKey), ("value", Self::EachValue)]),
            "path" => one_of(&[
                ("module", Self::PathModule),
                ("root", Self::PathRoot),
                ("cwd", Self::PathCwd),
            ]),
            "terraform" | "tofu" => {
                one_of(&[("workspace", Self::Workspace), ("applying", Self::Applying)])
            }
            _ => match steps.first() {
                Some(Step::Attr(name)) => {
                    Ok(Self::Resource(Resource::new(Mode::Managed, root.clone(), name.clone())))
                }
                _ => Err(Diagnostic::error(format!("Nothing is named \"{root}\" here")).detail(
                    format!(
                        "Text needs quotes. A variable is `var.{root}`, a local value is \
                         `local.{root}`, and a resource is `TYPE.NAME`."
                    ),
                )),
            },
        }
    }

    /// How many of the steps after `root` are part of the subject's name.
    pub(super) fn steps_taken(&self, root: &str) -> usize {
        match (self, root) {
            (Self::This, _) => 0,
            (_, "data" | "ephemeral" | "resource") => 2,
            _ => 1,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Local(name) => write!(f, "local.{name}"),
            Self::Resource(resource) => resource.fmt(f),
            Self::Module(name) => write!(f, "module.{name}"),
            Self::CountIndex => f.write_str("count.index"),
            Self::EachKey => f.write_str("each.key"),
            Self::EachValue => f.write_str("each.value"),
            Self::This => f.write_str("self"),
            Self::PathModule => f.write_str("path.module"),
            Self::PathRoot => f.write_str("path.root"),
            Self::PathCwd => f.write_str("path.cwd"),
            Self::Workspace => f.write_str("terraform.workspace"),
            Self::Applying => f.write_str("terraform.applying"),
        }
    }
}

impl Expr {
    /// A name and the accesses after it.
    pub(super) fn variable(name: Name, name_span: Span, accesses: Vec<Access>) -> Self {
        let steps: Vec<_> = accesses.iter().map_while(Access::as_step).collect();
        let through = |accesses: &[Access]| {
            accesses.last().map_or_else(|| name_span.clone(), |last| name_span.to(last.span()))
        };
        let (span, whole) = (through(&accesses[..steps.len()]), through(&accesses));
        let traversal = Traversal { root: name.clone(), steps, span };
        let reference = Reference::from_traversal(&traversal).map_err(Box::new);
        Self::new(Form::Variable { name, accesses, reference }, whole)
    }

    /// Every reference, in the order written. One that is malformed is reported instead.
    pub fn references(&self, diagnostics: &mut Diagnostics) -> Vec<Reference> {
        self.references_within(&[], diagnostics)
    }

    /// As [`Expr::references`], where the names in `bound` are iterators of `dynamic` blocks.
    pub fn references_within(
        &self,
        bound: &[Name],
        diagnostics: &mut Diagnostics,
    ) -> Vec<Reference> {
        let mut walk = Walk { bound: bound.to_vec(), ..Walk::default() };
        walk.expr(self);
        walk.report(diagnostics)
    }

    /// The local name of the provider in each `provider::NAME::...` call, with the call's place.
    pub fn provider_calls(&self) -> Vec<(Name, Span)> {
        let mut walk = Walk::default();
        walk.expr(self);
        walk.providers
    }

    /// The names that the expression uses and does not bind, each where it is used.
    pub(super) fn free_names(&self) -> Vec<(Name, Span)> {
        let mut walk = Walk::default();
        walk.expr(self);
        walk.names
    }

    /// Whether the expression calls a function that reads a file.
    pub fn reads_files(&self) -> bool {
        let mut walk = Walk::default();
        walk.expr(self);
        walk.reads_files
    }

    /// The name of the first function that the expression calls and that gives a new value in every
    /// run, such as `timestamp`.
    pub fn volatile_call(&self) -> Option<Span> {
        let mut walk = Walk::default();
        walk.expr(self);
        walk.volatile_call
    }
}

impl Piece {
    /// As [`Expr::reads_files`], for the pieces of a template.
    pub(super) fn read_files(pieces: &[Self]) -> bool {
        let mut walk = Walk::default();
        walk.pieces(pieces);
        walk.reads_files
    }
}

impl Body {
    /// Every reference in the body and its blocks, but for the iterators of `dynamic` blocks.
    pub fn references(&self, diagnostics: &mut Diagnostics) -> Vec<Reference> {
        let mut walk = Walk::default();
        walk.body(self);
        walk.report(diagnostics)
    }

    /// As [`Expr::provider_calls`], for the body and its blocks.
    pub fn provider_calls(&self) -> Vec<(Name, Span)> {
        let mut walk = Walk::default();
        walk.body(self);
        walk.providers
    }

    /// As [`Expr::reads_files`], for the body and its blocks.
    pub(super) fn reads_files(&self) -> bool {
        let mut walk = Walk::default();
        walk.body(self);
        walk.reads_files
    }
}

#[derive(Default)]
struct Walk {
    bound: Vec<Name>,
    names: Vec<(Name, Span)>,
    references: Vec<Reference>,
    providers: Vec<(Name, Span)>,
    reads_files: bool,
    volatile_call: Option<Span>,
    problems: Diagnostics,
}

impl Walk {
    fn report(self, diagnostics: &mut Diagnostics) -> Vec<Reference> {
        diagnostics.extend(self.problems);
        self.references
    }

    fn body(&mut self, body: &Body) {
        for item in body.with_dynamic_read() {
            match &item {
                Item::Attribute(attribute) => self.expr(&attribute.expr),
                Item::Property(property) => self.property(&property.expr),
                Item::Block(block) => self.block(block),
            }
        }
    }

    /// A JSON value that may be an attribute's or a nested block's. Only a block can hold a
    /// `dynamic` key with `for_each` under it, or a comment.
    fn property(&mut self, value: &Expr) {
        match value.form() {
            Form::Tuple(items) => items.iter().for_each(|item| self.property(item)),
            Form::JsonObject(properties) => {
                properties.iter().for_each(|(key, _)| self.expr(key));
                self.body(&Body::from_json(properties, value.span().clone()));
            }
            _ => self.expr(value),
        }
    }

    fn block(&mut self, block: &Block) {
        let ("dynamic", [label]) = (&*block.ty, block.labels.as_slice()) else {
            return self.body(&block.body);
        };
        let (outside, inside) = block.body.partition(|it| matches!(it, "for_each" | "iterator"));
        // What is wrong with the block itself is reported when it is expanded.
        let outside = outside.content(|_| None, &mut Diagnostics::new());
        outside.expr("for_each").into_iter().for_each(|collection| self.expr(collection));
        let iterator = outside.expr("iterator").and_then(Expr::as_keyword);
        self.bound.push(iterator.unwrap_or_else(|| label.text.clone()));
        self.body(&inside);
        self.bound.pop();
    }

    fn expr(&mut self, expr: &Expr) {
        match expr.form() {
            Form::Literal(_) | Form::Key(_) => {}
            Form::Variable { name, accesses, reference } => {
                if !self.bound.contains(name) {
                    self.names.push((name.clone(), expr.span().clone()));
                    match reference {
                        Ok(reference) => self.references.push(reference.clone()),
                        Err(problem) => {
                            self.problems.push((**problem).clone().suggest(name, &self.bound));
                        }
                    }
                }
                self.accesses(accesses);
            }
            Form::Postfix(base, accesses) => {
                self.expr(base);
                self.accesses(accesses);
            }
            Form::Parenthesised(inner) | Form::Negate(inner) | Form::Not(inner) => self.expr(inner),
            Form::Tuple(items) => self.all(items),
            Form::Object(items) | Form::JsonObject(items) => {
                self.all(items.iter().flat_map(|(key, value)| [key, value]));
            }
            Form::Template(pieces) => self.pieces(pieces),
            Form::Call(call) => {
                if let Some((provider, _)) = call.provider() {
                    self.providers.push((provider.into(), call.name_span.clone()));
                }
                self.reads_files |= call.reads_file();
                if call.is_volatile() {
                    self.volatile_call.get_or_insert_with(|| call.name_span.clone());
                }
                self.all(&call.args);
            }
            Form::Binary(first, rest) => {
                self.expr(first);
                self.all(rest.iter().map(|(_, operand)| operand));
            }
            Form::Conditional { condition, then, otherwise } => {
                self.all([condition, then, otherwise]);
            }
            Form::For(it) => self.looping(&it.over, |walk| {
                walk.all(it.key.iter().chain([&it.value]).chain(&it.condition));
            }),
            Form::JsonString { template, .. } => self.all(template),
        }
    }

    fn all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn accesses(&mut self, accesses: &[Access]) {
        for access in accesses {
            match access {
                Access::Attr(..) => {}
                Access::Index(key, _) => self.expr(key),
                Access::Splat(each, _) => self.accesses(each),
            }
        }
    }

    fn pieces(&mut self, pieces: &[Piece]) {
        for piece in pieces {
            match piece {
                Piece::Text(_) => {}
                Piece::Insert(expr) => self.expr(expr),
                Piece::If { condition, then, otherwise } => {
                    self.expr(condition);
                    self.pieces(then);
                    self.pieces(otherwise);
                }
                Piece::For { over, body } => self.looping(over, |walk| walk.pieces(body)),
            }
        }
    }

    fn looping(&mut self, over: &Loop, inside: impl FnOnce(&mut Self)) {
        self.expr(&over.collection);
        let outer = self.bound.len();
        self.bound.extend(over.key.iter().chain([&over.value]).cloned());
        inside(self);
        self.bound.truncate(outer);
    }
}
