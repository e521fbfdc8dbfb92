//! One file of Terragrunt's, parsed but not yet evaluated.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Evaluation, Result};
use crate::addr::Name;
use crate::config;
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::lang::functions::{Context, Phase, clean_path};
use crate::lang::{self, Attribute, Block, Content};
use crate::value::Value;

/// How many files one unit may read, with those of its dependencies.
const MAX_FILES: usize = 1000;

/// The blocks that are supported, with the number of their labels. `include` takes one or none.
const BLOCKS: [(&str, usize); 8] = [
    ("terraform", 0),
    ("remote_state", 0),
    ("locals", 0),
    ("dependency", 1),
    ("dependencies", 0),
    ("generate", 1),
    // Only Terragrunt's command `catalog` reads this one.
    ("catalog", 0),
    ("errors", 0),
];

const ATTRIBUTES: [&str; 7] = [
    "inputs",
    "remote_state",
    "generate",
    "iam_role",
    "iam_assume_role_duration",
    "iam_assume_role_session_name",
    "prevent_destroy",
];

/// These choose programs and folders, or repeat a failed command. None of them changes a plan.
const WITHOUT_EFFECT: [&str; 7] = [
    "terraform_binary",
    "terraform_version_constraint",
    "terragrunt_version_constraint",
    "download_dir",
    "retryable_errors",
    "retry_max_attempts",
    "retry_sleep_interval_sec",
];

pub(super) struct File {
    pub content: Content,
    pub start: Span,
    pub locals: BTreeMap<Name, Attribute>,
    /// `None` stands for a local that is being evaluated.
    pub evaluated: RefCell<HashMap<Name, Option<Value>>>,
    pub context: Context,
}

impl File {
    pub fn read(evaluation: &Evaluation<'_>, path: &Path) -> Result<Self> {
        evaluation.files_read.update(|count| count + 1);
        if evaluation.files_read.get() > MAX_FILES {
            let summary = format!("The unit reads more than {MAX_FILES} Terragrunt files");
            return Err(Diagnostic::error(summary).into());
        }
        let (path, top) = (clean_path(path), evaluation.source.top());
        let name = path.strip_prefix(top).unwrap_or(&path).to_string_lossy();
        let source = config::read_file(top, &name, Some(&evaluation.source))?;
        let body = lang::parse_file(&source)?;
        if !evaluation.files.borrow().iter().any(|it| it.name == source.name) {
            evaluation.files.borrow_mut().push(source);
        }
        let mut problems = Diagnostics::new();
        let labels = |ty: &str| BLOCKS.iter().find(|(name, _)| *name == ty).map(|it| it.1);
        let content = body.content(labels, &mut problems);
        problems.extend(content.attributes.iter().filter_map(check_attribute));
        problems.extend(content.blocks.iter().filter_map(check_block));
        let locals = content.blocks_of("locals").flat_map(|it| it.body.attributes(&mut problems));
        let locals = locals.map(|it| (it.name.clone(), it)).collect();
        for ty in ["terraform", "remote_state", "locals", "dependencies"] {
            let again = content.blocks_of(ty).nth(1);
            let summary = || format!("A file may have only one \"{ty}\" block");
            problems.extend(again.map(|block| Diagnostic::error(summary()).at(&block.span)));
        }
        let context = Context {
            confine: Some(evaluation.source.clone()),
            // Terragrunt knows every value at once, `timestamp()` included.
            phase: Phase::Apply,
            ..Context::new(path.parent().unwrap_or(top))
        };
        let (start, evaluated) = (body.span().clone(), RefCell::default());
        problems.or(Self { content, start, locals, evaluated, context })
    }

    pub fn dir(&self) -> &Path {
        &self.context.dir
    }
}

fn check_attribute(attribute: &Attribute) -> Option<Diagnostic> {
    let name = &*attribute.name;
    (!ATTRIBUTES.contains(&name) && !WITHOUT_EFFECT.contains(&name))
        .then(|| unsupported("argument", name).suggest(name, ATTRIBUTES).at(&attribute.name_span))
}

fn check_block(block: &Block) -> Option<Diagnostic> {
    let names = BLOCKS.map(|it| it.0);
    match &*block.ty {
        "include" => None,
        // Furrow tries a failed run again by itself, so only `retry` can be passed over.
        "errors" => {
            let inside = block.body.content(|_| None, &mut Diagnostics::new());
            let other = inside.blocks.iter().find(|it| &*it.ty != "retry")?;
            Some(unsupported("block", &format!("errors.{}", other.ty)).at(&other.span))
        }
        ty if names.contains(&ty) => None,
        ty => Some(unsupported("block", ty).suggest(ty, names).at(&block.span)),
    }
}

/// The refusal of a part of Terragrunt. `kind` is a word such as "block".
pub(super) fn unsupported(kind: &str, name: &str) -> Diagnostic {
    Diagnostic::error(format!("Furrow does not support the Terragrunt {kind} \"{name}\""))
}
