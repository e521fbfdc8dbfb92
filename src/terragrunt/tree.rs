//! A file together with those that it includes.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::file::File;
use super::scope::FileScope;
use super::{Evaluation, IamRole, Result, merge};
use crate::addr::Name;
use crate::diag::{Diagnostic, Diagnostics, Span};
use crate::lang::Block;
use crate::value::{Type, Value};

/// How long a chain of locals, dependencies and files may be, each of which needs the next.
const MAX_DEPTH: usize = 200;
/// The stack that one link of such a chain may take, unoptimised.
const STACK: usize = 1 << 20;

pub(super) struct Tree<'a> {
    pub evaluation: &'a Evaluation<'a>,
    pub own: File,
    pub includes: Vec<Include>,
    /// The folder of the unit for which this file is read.
    pub original_dir: PathBuf,
    pub role: Option<IamRole>,
    /// What `dependency.NAME` stands for, once that has been asked.
    pub dependencies: RefCell<HashMap<Name, Value>>,
}

pub(super) struct Include {
    /// It is empty for an `include` without a label.
    pub name: Name,
    pub file: File,
    pub is_exposed: bool,
    pub strategy: Strategy,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    NoMerge,
    Shallow,
    Deep,
}

impl<'a> Tree<'a> {
    pub fn open(evaluation: &'a Evaluation<'a>, path: &Path, original_dir: &Path) -> Result<Self> {
        let mut tree = Self::without_role(evaluation, path, original_dir)?;
        tree.role = tree.read_role()?;
        if tree.role.is_some() {
            tree.forget_locals();
        }
        Ok(tree)
    }

    /// Reads the files, and evaluates only what leads to them.
    pub fn without_role(
        evaluation: &'a Evaluation<'a>,
        path: &Path,
        original_dir: &Path,
    ) -> Result<Self> {
        let mut tree = Self {
            evaluation,
            own: File::read(evaluation, path)?,
            includes: Vec::new(),
            original_dir: original_dir.into(),
            role: None,
            dependencies: RefCell::default(),
        };
        for block in Vec::from_iter(tree.own.content.blocks_of("include").cloned()) {
            let include = tree.include(&block)?;
            tree.includes.push(include);
            tree.forget_locals();
        }
        Ok(tree)
    }

    pub fn own_scope(&self) -> FileScope<'_> {
        FileScope { tree: self, file: &self.own }
    }

    pub fn scope_of<'s>(&'s self, include: &'s Include) -> FileScope<'s> {
        FileScope { tree: self, file: &include.file }
    }

    /// Evaluates every local, so that a mistake shows even in one that nothing uses.
    pub fn evaluate_locals(&self) -> Result<()> {
        let included = self.includes.iter().map(|include| self.scope_of(include));
        included.chain([self.own_scope()]).try_for_each(|scope| scope.locals(&[]).map(drop))
    }

    /// Reads one part of each file, and merges those. The own file wins, and then the later include.
    pub fn merged<T>(
        &self,
        read: impl Fn(FileScope<'_>) -> Result<T>,
        merge: impl Fn(T, T, Strategy) -> Result<T>,
    ) -> Result<T> {
        let mut includes = self.includes.iter().rev().filter(|it| it.strategy != Strategy::NoMerge);
        includes.try_fold(read(self.own_scope())?, |child, include| {
            merge(read(self.scope_of(include))?, child, include.strategy)
        })
    }

    fn include(&self, block: &Block) -> Result<Include> {
        let settings = self.own_scope().block(block)?;
        settings.allow(&["path", "expose", "merge_strategy"])?;
        let name = block.labels.first().map_or("".into(), |label| label.text.clone());
        if self.includes.iter().any(|it| it.name == name) {
            let error = Diagnostic::error("Two \"include\" blocks have the same label");
            return Err(error.at(&block.span).into());
        }
        let path = self.own.dir().join(settings.required("path")?);
        let file = File::read(self.evaluation, &path).map_err(|it| located(it, &block.span))?;
        if let Some(inner) = file.content.blocks_of("include").next() {
            let error = Diagnostic::error("A file that is included may not include another");
            return Err(error.at(&inner.span).into());
        }
        let strategies = [
            ("shallow", Strategy::Shallow),
            ("deep", Strategy::Deep),
            ("no_merge", Strategy::NoMerge),
        ];
        Ok(Include {
            name,
            file,
            is_exposed: settings.flag("expose")?.unwrap_or_default(),
            strategy: settings.choice("merge_strategy", &strategies)?,
        })
    }

    fn read_role(&self) -> Result<Option<IamRole>> {
        let text = |name| merge::attribute(self, name)?.text(name);
        let Some(arn) = text("iam_role")?.filter(|arn| !arn.is_empty()) else { return Ok(None) };
        let name = "iam_assume_role_duration";
        let seconds = merge::attribute(self, name)?.typed(name, &Type::Number)?;
        Ok(Some(IamRole {
            arn,
            session_name: text("iam_assume_role_session_name")?,
            seconds: seconds.and_then(|it| it.value.as_i64()?.try_into().ok()),
        }))
    }

    /// A local may have another value once the includes and the role are known.
    fn forget_locals(&self) {
        let files = self.includes.iter().map(|it| &it.file).chain([&self.own]);
        files.for_each(|file| file.evaluated.borrow_mut().clear());
    }
}

impl Evaluation<'_> {
    /// Does `work`, which an expression needs, unless too many others are waiting on that one.
    pub(super) fn deeper<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.get();
        if depth >= MAX_DEPTH {
            let detail = format!(
                "More than {MAX_DEPTH} locals, dependencies and files each need the next. Look for \
                 one that leads back to itself."
            );
            return Err(Diagnostic::error("This value cannot be worked out").detail(detail).into());
        }
        self.depth.set(depth + 1);
        let done = stacker::maybe_grow(STACK, 8 * STACK, work);
        self.depth.set(depth);
        done
    }
}

/// Puts the problems that have no place yet at `span`.
pub(super) fn located(problems: Diagnostics, span: &Span) -> Diagnostics {
    problems.into_iter().map(|it| it.or_at(span)).collect()
}
