//! `ui`: the web console on loopback, for whoever has the printed address.

use std::io::Write;
use std::process::{Command, Stdio};

use tempfile::NamedTempFile;

use super::{Error, Result, terminal};
use crate::console::Local;
use crate::views::Cluster;

#[derive(clap::Args)]
#[command(
    after_help = "It shows every namespace that you may read, or only the one that -n names."
)]
pub struct Ui {
    /// The port on 127.0.0.1. Default: a free one
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true)]
    port: u16,

    /// Only print the address, and open no browser
    #[arg(long)]
    no_open: bool,
}

impl Ui {
    pub async fn run(self, cluster: Cluster) -> Result {
        let console = Local::bind(cluster, self.port).await?;
        terminal::say(console.address());
        terminal::note("Whoever has this address acts with your rights. Ctrl-C stops the console.");
        let _page = (!self.no_open).then(|| {
            open(&console.address()).inspect_err(|why| {
                terminal::note(format_args!("Open it in a browser, as xdg-open has failed: {why}"));
            })
        });
        console.serve().await.map_err(Error::new)
    }
}

/// Other users can read a command line, so the browser gets the token from a private file.
fn open(address: &str) -> std::io::Result<NamedTempFile> {
    let mut page = NamedTempFile::with_suffix(".html")?;
    write!(page, r#"<!doctype html><meta http-equiv="refresh" content="0;url={address}">"#)?;
    let mut command = Command::new("xdg-open");
    let mut opener = command.arg(page.path()).stdin(Stdio::null()).stdout(Stdio::null()).spawn()?;
    std::thread::spawn(move || opener.wait());
    Ok(page)
}
