//! What the configuration came to in one plan, as plain data: the value of every name, and the
//! answers of data sources and files. With it, an expression can be evaluated after the plan.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::eval::{Each, Expansion, Pass};
use crate::addr::{self, AbsInstance, InstanceKey, ModuleInstance, ProviderConfig};
use crate::config::{Config, Module};
use crate::diag::Diagnostic;
use crate::lang::functions::{Context, FileAnswers, FileLog};
use crate::lang::origin::Fingerprint;
use crate::lang::{self, Evaluator, Expr, Reference, Subject};
use crate::value::Value;

pub struct Evaluation {
    pub config: Arc<Config>,
    pub reads: BTreeMap<AbsInstance, DataRead>,
    pub files: Arc<FileAnswers>,
    /// Where each provider configuration acts, and as whom. It is empty if the plan has no changes.
    pub(super) identities: BTreeSet<Fingerprint>,
    modules: BTreeMap<ModuleInstance, Values>,
    context: Context,
}

/// One read of a data source. The values have their marks.
#[derive(Clone)]
pub struct DataRead {
    pub provider: ProviderConfig,
    pub arguments: Value,
    pub answer: Value,
    /// The state's answer to such arguments. It is looked for only if the plan has changes.
    pub stored: Option<Value>,
}

/// The values of one module instance.
pub(super) struct Values {
    pub named: HashMap<Subject, Value>,
    pub expansions: HashMap<addr::Resource, Expansion>,
    /// What `count` and `each` mean in the block that calls it.
    pub each: Each,
}

/// A place where expressions stand: a module instance, or one instance of a block in it.
#[derive(Clone)]
pub struct Site<'a> {
    pub address: &'a ModuleInstance,
    pub module: &'a Module,
    /// The key of the block's instance, and the block's `for_each`.
    pub repetition: Option<(InstanceKey, &'a Expr)>,
    values: &'a Values,
    each: Each,
    context: &'a Context,
}

impl Evaluation {
    pub(super) fn of(
        run: &Pass<'_>,
        reads: BTreeMap<AbsInstance, DataRead>,
        identities: BTreeSet<Fingerprint>,
    ) -> Self {
        let frames = run.config.modules.keys().flat_map(|path| run.frames(path).to_vec());
        let modules = frames.map(|frame| (frame.address.clone(), run.scope(&frame).values()));
        let files = Arc::new(run.functions.file_log.iter().flat_map(|it| it.answers()).collect());
        let context = repeating(&run.functions, &files);
        let (config, modules) = (run.engine.config.clone(), modules.collect());
        Self { config, reads, files, identities, modules, context }
    }

    pub fn module(&self, address: &ModuleInstance) -> Option<Site<'_>> {
        let (address, values) = self.modules.get_key_value(address)?;
        let (module, context) = (self.config.module(&address.path())?, &self.context);
        Some(Site { address, module, repetition: None, values, each: Each::None, context })
    }

    /// The inside of a resource's block. It is `None` if the block has no such instance.
    pub fn instance(&self, address: &AbsInstance) -> Option<Site<'_>> {
        let site = self.module(&address.module)?;
        let each = site.values.expansions.get(&address.resource)?.each(&address.key)?;
        let expr = site.module.resources.get(&address.resource)?.repetition.expr();
        Some(Site { each, repetition: expr.map(|it| (address.key.clone(), it)), ..site })
    }

    /// The inside of the block that calls the module instance.
    pub fn call(&self, address: &ModuleInstance) -> Option<Site<'_>> {
        let ((caller, step), each) = (address.parent()?, self.modules.get(address)?.each.clone());
        let site = self.module(&caller)?;
        let expr = site.module.calls.get(&step.name)?.repetition.expr();
        Some(Site { each, repetition: expr.map(|it| (step.key.clone(), it)), ..site })
    }

    /// The instances that `caller` makes with its call of this name.
    pub fn children<'a>(
        &'a self,
        caller: &'a ModuleInstance,
        name: &'a str,
    ) -> impl Iterator<Item = &'a ModuleInstance> {
        let depth = caller.steps().len();
        self.modules.keys().filter(move |it| {
            matches!(it.steps().split_at_checked(depth),
                Some((above, [last])) if above == caller.steps() && *last.name == *name)
        })
    }

    /// What the file functions answer while `expr` is evaluated at `site`.
    pub fn files_read_by(&self, site: &Site<'_>, expr: &Expr) -> FileAnswers {
        let context = repeating(&self.context, &self.files);
        Site { context: &context, ..site.clone() }.eval(expr);
        context.file_log.iter().flat_map(|log| log.answers()).collect()
    }
}

impl Site<'_> {
    /// It is unknown if the expression fails, or calls a provider's function.
    pub fn eval(&self, expr: &Expr) -> Value {
        Evaluator::new(self).eval(expr).unwrap_or(Value::DYNAMIC)
    }

    pub fn value(&self, subject: &Subject) -> Option<Value> {
        match (subject, &self.each) {
            (Subject::CountIndex, Each::Index(value))
            | (Subject::EachKey, Each::Entry { key: value, .. })
            | (Subject::EachValue, Each::Entry { value, .. }) => Some(value.clone()),
            _ => self.values.named.get(subject).cloned(),
        }
    }

    /// The keys of a resource's instances.
    pub fn keys(&self, resource: &addr::Resource) -> Vec<InstanceKey> {
        self.values.expansions.get(resource).map(Expansion::keys).unwrap_or_default()
    }
}

impl lang::Scope for Site<'_> {
    fn resolve(&self, reference: &Reference) -> Result<Value, Diagnostic> {
        Ok(self.value(&reference.subject).unwrap_or(Value::DYNAMIC))
    }

    fn context(&self) -> &Context {
        self.context
    }
}

fn repeating(context: &Context, files: &Arc<FileAnswers>) -> Context {
    Context { file_log: Some(Arc::new(FileLog::repeating(files.clone()))), ..context.clone() }
}
