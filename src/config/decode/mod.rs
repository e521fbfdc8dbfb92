//! From one folder's files to a [`Module`].
//!
//! Override files are merged while the blocks are still syntax, so each block is decoded once.

mod call;
mod gather;
mod kept;
mod reader;
mod refactoring;
mod resource;
mod terraform;
mod values;

use std::sync::Arc;

use self::reader::Reader;
use super::Module;
use crate::addr::Mode;
use crate::diag::{Diagnostics, Source};

/// The module and any warnings. Its path, its directory and its providers' addresses are those
/// that it would have as the root.
pub(super) fn module(files: &[Arc<Source>]) -> Result<(Module, Diagnostics), Diagnostics> {
    kept::or_else(files, || decode(files))
}

fn decode(files: &[Arc<Source>]) -> Result<(Module, Diagnostics), Diagnostics> {
    let mut reader = Reader::default();
    let gathered = gather::gather(files, &mut reader);
    // A module for another version may well have other errors, and this one explains them.
    reader.problems.extend(terraform::check_version(&gathered.terraform)?);
    let mut module = Module { dir: ".".to_owned(), locals: gathered.locals, ..Module::default() };
    terraform::decode(&gathered.terraform, &mut module, &mut reader);
    for block in &gathered.blocks {
        let (module, reader) = (&mut module, &mut reader);
        match &*block.ty {
            "variable" => values::variable(block, module, reader),
            "output" => values::output(block, module, reader),
            "check" => values::check(block, module, reader),
            "resource" => resource::decode(block, Mode::Managed, None, module, reader),
            "data" => resource::decode(block, Mode::Data, None, module, reader),
            "ephemeral" => resource::decode(block, Mode::Ephemeral, None, module, reader),
            "module" => call::module_call(block, module, reader),
            "provider" => call::provider(block, module, reader),
            "moved" => refactoring::moved(block, module, reader),
            "removed" => refactoring::removed(block, module, reader),
            "import" => refactoring::import(block, module, reader),
            other => unreachable!("a \"{other}\" block is not gathered with these"),
        };
    }
    match reader.problems.has_errors() {
        true => Err(reader.problems),
        false => Ok((module, reader.problems)),
    }
}
