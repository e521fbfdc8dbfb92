//! What a unit's evaluation gets from beyond the source: variables, commands, STS and other states.

use std::cell::{Cell, RefCell};
use std::io::{Read, Seek};
use std::path::Path;

use tokio::runtime::Handle;

use super::hooks::within_terms;
use super::{Site, StateRead, outputs_of};
use crate::api::{self, Failure, Reason};
use crate::aws::{self, Options};
use crate::backend;
use crate::config::Backend;
use crate::diag::{Diagnostic, Diagnostics};
use crate::lang::MAX_FILE_SIZE;
use crate::provisioner::{Program, Unfinished};
use crate::terragrunt::{Caller, Host, IamRole};
use crate::value::{Marks, Value};
use crate::workspace::inputs::{Inputs, is_public};
use crate::workspace::load::cannot_write;
use crate::workspace::location;
use crate::workspace::rights::Rights;
use crate::workspace::speculation;

pub(super) struct UnitHost<'a> {
    site: &'a Site<'a>,
    reads: RefCell<Vec<StateRead>>,
    /// The reason of the failure that this host has ended the evaluation with.
    reason: Cell<Option<Reason>>,
}

impl<'a> UnitHost<'a> {
    pub fn new(site: &'a Site<'a>) -> Self {
        Self { site, reads: RefCell::default(), reason: Cell::default() }
    }

    /// Only the lack of a dependency's outputs may pass by itself, unless the failure is this host's.
    pub fn failure(&self, problems: Diagnostics) -> Failure {
        match self.reason.get() {
            Some(reason) => reason.caused_by(problems),
            None => Failure::diagnosed(problems, Reason::InputMissing),
        }
    }

    pub fn into_reads(self) -> Vec<StateRead> {
        self.reads.into_inner()
    }

    /// Does `work` with the Workspace's rights, or with those of `role` if there is one.
    fn acting_as<T>(
        &self,
        role: Option<&IamRole>,
        work: impl AsyncFnOnce(&Rights) -> Result<T, Failure>,
    ) -> Result<T, Diagnostic> {
        let Site { spec, inputs, rights, redactor, .. } = self.site;
        let done = Handle::current().block_on(async {
            let Some(role) = role else { return work(rights).await };
            let mut inputs = Inputs::clone(inputs);
            inputs.role = Some(role.clone());
            work(&rights.for_inputs(spec, &inputs, redactor).await?).await
        });
        done.map_err(|failure| {
            self.reason.set(Some(failure.reason));
            let awaits_value = speculation::awaits_value(&failure);
            Diagnostic { awaits_value, ..Diagnostic::error(failure.message) }
        })
    }
}

impl Host for UnitHost<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        let (inputs, text) = (&self.site.inputs, self.site.inputs.env.get(name)?);
        let is_secret = inputs.secret_env.contains(name) && !is_public(name, text);
        let marks = if is_secret { Marks::SECRET } else { Marks::empty() };
        Some(Value::from(text.as_str()).with_marks(marks))
    }

    fn run(
        &self,
        words: &[String],
        dir: &Path,
        role: Option<&IamRole>,
    ) -> Result<Result<String, String>, Diagnostic> {
        self.acting_as(role, async |rights| {
            if !self.site.may_run_commands() {
                return Err(speculation::refuse_command("Terragrunt's run_cmd"));
            }
            rights.check_commands("Terragrunt's run_cmd")?;
            let host = rights.command_host(self.site.inputs, self.site.directory, dir);
            let mut stdout = tempfile::tempfile().map_err(cannot_write)?;
            let program = Program {
                words: words.iter().map(String::as_str).collect(),
                dir: dir.into(),
                env: Vec::new(),
                stdout: Some(stdout.try_clone().map_err(cannot_write)?),
            };
            let terms = self.site.terms;
            let running = host.execute(program, false, &|_| {}, &terms.stop);
            match within_terms(terms, "run_cmd", running).await? {
                Ok(()) => {}
                Err(Unfinished::Exited(why)) => return Ok(Err(why)),
                Err(Unfinished::Other(why)) => return Err(Reason::PlanFailed.because(why)),
            }
            let (mut printed, limit) = (Vec::new(), MAX_FILE_SIZE as u64);
            let read =
                stdout.rewind().and_then(|()| stdout.take(limit + 1).read_to_end(&mut printed));
            if read.map_err(cannot_write)? > MAX_FILE_SIZE {
                let message = format!("run_cmd printed more than {} MiB", limit >> 20);
                return Err(Reason::InvalidConfiguration.because(message));
            }
            Ok(Ok(String::from_utf8_lossy(&printed).into_owned()))
        })
    }

    fn caller(&self, role: Option<&IamRole>) -> Result<Caller, Diagnostic> {
        self.acting_as(role, async |rights| {
            let failed = |why| Reason::CredentialsFailed.because(why).context("cannot ask STS");
            let identity = rights.identity();
            let region = identity.sts_region(role.map_or("", |role| &role.arn), None);
            let options = Options { region: Some(region), ..Options::default() };
            let clients = identity.clients(&options).await.map_err(|it| failed(it.to_string()))?;
            let caller = clients.sts().get_caller_identity().send().await;
            let caller = caller.map_err(|error| failed(aws::describe(&error)))?;
            let told = |part: Option<String>| part.ok_or(failed("its answer is incomplete".into()));
            Ok(Caller {
                account: told(caller.account)?,
                arn: told(caller.arn)?,
                user_id: told(caller.user_id)?,
            })
        })
    }

    fn outputs(
        &self,
        dir: &Path,
        backend: &Backend,
        role: Option<&IamRole>,
    ) -> Result<Value, Diagnostics> {
        let Site { spec, directory, redactor, .. } = self.site;
        let path = self.site.path_of(dir);
        let read = async |rights: &Rights| {
            let confine = Some(directory.source.clone());
            let context =
                backend::Context { dir: dir.into(), confine, identity: rights.identity() };
            // The rest of `spec.backend` is about this Workspace's own state.
            let unset = spec.backend.iter().flat_map(|it| it.unset.clone()).collect();
            let manifest = api::Backend { unset, ..api::Backend::default() };
            let settings = location::settings(Some(backend.clone()), &manifest, &context)?;
            let settings = settings.expect("a block always gives settings");
            let store = location::bucket_store(&settings, &context, &spec.workspace).await?;
            let planned = self.site.speculation.map(|it| it.outputs_at(&store.location()));
            let outputs = match planned.transpose().map_err(speculation::not_yet)?.flatten() {
                Some(outputs) => outputs,
                None => outputs_of(store.read().await?),
            };
            Ok(StateRead { path: path.clone(), store, outputs })
        };
        let context = |it: Failure| it.context(format_args!("cannot read the outputs of {path}"));
        let read = self.acting_as(role, async |rights| read(rights).await.map_err(context))?;
        let outputs = read.outputs.clone();
        redactor.add_value(&outputs, Marks::empty());
        self.reads.borrow_mut().push(read);
        Ok(outputs)
    }
}
