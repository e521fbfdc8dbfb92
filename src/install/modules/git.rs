//! Modules in Git, fetched with the `git` program.
//!
//! The owner's own Git and SSH set-up applies to the owner. A tenant's Git sees no configuration,
//! key or agent but what its credentials give. Secrets travel in the environment and in files of
//! the stage, never in arguments, and no text of the user's reaches a shell.

mod history;
mod hosts;
mod kept_clone;
mod log;
mod submodules;

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write as _};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::Url;

pub use self::history::{History, Merged};
pub use self::log::{Commit, Log};
pub(super) use self::submodules::Submodules;
use super::{parameter, without};
use crate::install::access::{Keyring, is_loopback, redacted};
use crate::install::error::{Error, Result};
use crate::install::http::TIMEOUT;
use crate::install::tree::{self, Limits};
use crate::install::{Environment, Hosts, Session, variable};
use crate::sandbox::{Group, Sandbox};

/// What a tenant's Git inherits: how to find programs, and how to reach the network.
const INHERITED: [&str; 7] = [
    "PATH",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
];
/// These signs follow the name of a ref, and lead from it to an ancestor: `v1~2`, `main^`.
pub(super) const ANCESTRY: [char; 2] = ['~', '^'];
const MAX_OUTPUT_BYTES: u64 = 1000;

/// Git, set up to work in one folder.
struct Git {
    folder: PathBuf,
    environment: Environment,
    /// A tenant's Git runs in one, off the terminal, and ends together with all that it started.
    sandbox: Option<Sandbox>,
    hosts: Hosts,
    settings: usize,
}

impl Session {
    /// Fills the new folder `files` with the `pinned` commit, or else the URL's `ref`, and with
    /// its submodules. Returns the commit.
    pub(super) fn clone_git(
        &self,
        url: &Url,
        pinned: Option<&str>,
        submodules: Submodules,
        files: &Path,
    ) -> Result<String> {
        let named = parameter(url, "ref").filter(|name| !name.is_empty());
        let reference = pinned.or(named.as_deref()).unwrap_or("HEAD");
        check_ref(reference)?;
        let git = self.git(url, files)?;
        let commit = self.following(url, git, |git| git.check_out(reference, submodules));
        let commit = commit.map_err(cannot_get(url))?;
        for (path, _) in tree::entries(files)?.iter().filter(|(path, _)| path.ends_with(".git")) {
            tree::remove(&files.join(path))?;
        }
        Limits::MODULE.check_folder(files)?;
        tree::withhold_unreadable(files)?;
        Ok(commit)
    }

    /// The commit that the server has for a branch or tag now, if it has one of that name.
    pub(super) fn look_up_git(&self, url: &Url, name: &str) -> Result<Option<String>> {
        check_ref(name)?;
        let stage = self.installer.cache.stage()?;
        let git = self.git(url, &stage.path().join("files"))?;
        self.following(url, git, |git| git.look_up(name)).map_err(cannot_get(url))
    }

    /// Git, for a repository in the folder `files`, which must lie in a stage.
    fn git(&self, url: &Url, files: &Path) -> Result<Git> {
        if url.scheme() == "file" {
            self.allow_local()?;
        }
        fs::create_dir_all(files).map_err(Error::at(files))?;
        let is_tenant = self.access.tenant().is_some();
        let mut git = Git::new(files, &self.installer.settings.environment, is_tenant);
        let mut remote = without(url, &["ref", "depth", "sshkey"]);
        if let Some(password) = url.password().filter(|_| url.scheme().starts_with("http")) {
            let [username, password] =
                [url.username(), password].map(|it| percent_decode_str(it).decode_utf8_lossy());
            git.log_in(&url.origin().ascii_serialization(), &username, &password)?;
            let _ = (remote.set_username(""), remote.set_password(None));
        }
        git.set("remote.origin.url", remote.as_str());
        if self.hosts.are_limited() {
            self.hosts.check_address(remote.as_str())?;
            git.set("http.followRedirects", "false");
            git.hosts = self.hosts.clone();
        }

        let mut ssh = variable(&git.environment, "GIT_SSH_COMMAND").unwrap_or("ssh").to_owned();
        if is_tenant {
            git.log_in_everywhere(self.web().keyring, url)?;
            git.keep_secret("FURROW_SSH_CONFIG", &git.ssh_config(self.web().keyring, url)?)?;
            ssh += r#" -F "$FURROW_SSH_CONFIG""#;
        }
        if let Some(key) = parameter(url, "sshkey") {
            let key = BASE64_STANDARD
                .decode(key.replace(' ', "+"))
                .ok()
                .and_then(|it| String::from_utf8(it).ok());
            git.keep_secret(
                "FURROW_SSH_KEY",
                &key.ok_or_else(|| Error::Refused("its sshkey is not a key in Base64".into()))?,
            )?;
            ssh += r#" -i "$FURROW_SSH_KEY""#;
        }
        if ssh != "ssh" {
            git.environment.insert("GIT_SSH_COMMAND".into(), ssh);
        }
        Ok(git)
    }
}

impl Git {
    fn new(folder: &Path, owners: &Environment, is_tenant: bool) -> Self {
        let mut environment = owners.clone();
        let stage = folder.parent().unwrap_or(folder);
        if is_tenant {
            environment.retain(|name, _| INHERITED.contains(&name.to_uppercase().as_str()));
            let fixed = [
                ("GIT_CONFIG_NOSYSTEM", "1"),
                ("GIT_TERMINAL_PROMPT", "0"),
                ("GIT_ALLOW_PROTOCOL", "https:http:ssh:git"),
                ("HOME", stage.to_str().unwrap_or("/nonexistent")),
                ("TMPDIR", stage.to_str().unwrap_or("/nonexistent")),
            ];
            environment.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
        // Inside a Git hook, these would turn the commands on the user's own repository.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"] {
            environment.remove(name);
        }
        if let Some(roots) = variable(owners, "SSL_CERT_FILE") {
            environment.entry("GIT_SSL_CAINFO".into()).or_insert(roots.into());
        }
        let settings =
            variable(&environment, "GIT_CONFIG_COUNT").and_then(|it| it.parse::<u16>().ok());
        let mut git = Self {
            folder: folder.to_owned(),
            environment,
            sandbox: is_tenant.then(|| Sandbox::new(owners, stage).writing([stage])),
            hosts: Hosts::default(),
            settings: settings.unwrap_or(0).into(),
        };
        git.set("maintenance.auto", "false");
        git.set("http.lowSpeedLimit", "1");
        git.set("http.lowSpeedTime", "60");
        git
    }

    fn default_branch(&self) -> Result<Option<String>> {
        self.run(&["init", "--quiet", "--template="])?;
        let listing = self.run(&["ls-remote", "--symref", "origin", "HEAD"])?;
        Ok(listing.split(' ').find_map(|word| word.strip_prefix("refs/heads/")).map(String::from))
    }

    fn look_up(&self, name: &str) -> Result<Option<String>> {
        // In the order that Git itself prefers. After ^{} stands the commit that a tag names.
        let names = match name == "HEAD" || name.starts_with("refs/") {
            true => vec![format!("{name}^{{}}"), name.into()],
            false => ["refs/@^{}", "refs/@", "refs/tags/@^{}", "refs/tags/@", "refs/heads/@"]
                .map(|form| form.replace('@', name))
                .into_iter()
                .chain(branch_of_origin(name))
                .collect(),
        };
        self.run(&["init", "--quiet", "--template="])?;
        let arguments = ["ls-remote", "origin"].into_iter().chain(names.iter().map(String::as_str));
        let listing = self.run(&arguments.collect::<Vec<_>>())?;
        let words: Vec<&str> = listing.split(' ').collect();
        let is_commit =
            |word: &str| word.len() >= 40 && word.bytes().all(|it| it.is_ascii_hexdigit());
        let find = |name: &String| words.windows(2).find(|it| it[1] == name && is_commit(it[0]));
        Ok(names.iter().find_map(find).map(|pair| pair[0].to_owned()))
    }

    fn check_out(&self, reference: &str, submodules: Submodules) -> Result<String> {
        self.run(&["init", "--quiet", "--template="])?;
        let shallow =
            self.run(&["fetch", "--quiet", "--depth=1", "--no-tags", "origin", reference]);
        let commit = match shallow {
            Ok(_) => self.commit("FETCH_HEAD")?,
            // Only the whole history shows what a short commit, `v1~1` or `origin/main` means, and some
            // servers offer no less.
            Err(Error::Git(said))
                if reference.bytes().all(|it| it.is_ascii_hexdigit())
                    || reference.contains(ANCESTRY)
                    || branch_of_origin(reference).is_some()
                    || said.contains("shallow") =>
            {
                let all = [
                    "+refs/heads/*:refs/heads/*",
                    "+refs/heads/*:refs/remotes/origin/*",
                    "+refs/tags/*:refs/tags/*",
                ];
                self.run(
                    &[&["fetch", "--quiet", "--update-head-ok", "origin"], &all[..]].concat(),
                )?;
                match reference {
                    "HEAD" => self
                        .run(&["fetch", "--quiet", "origin", "HEAD"])
                        .and_then(|_| self.commit("FETCH_HEAD")),
                    _ => self.commit(reference),
                }?
            }
            Err(error) => return Err(error),
        };
        self.run(&["checkout", "--quiet", "--force", "--detach", &commit])?;
        self.check_out_submodules(".", submodules, 0)?;
        Ok(commit)
    }

    fn commit(&self, name: &str) -> Result<String> {
        let found = self.run(&["rev-parse", "--quiet", "--verify", &format!("{name}^{{commit}}")]);
        let found =
            found.map_err(|_| Error::Git(format!("it has no branch, tag or commit {name}")))?;
        Ok(found.split_whitespace().last().unwrap_or_default().to_owned())
    }

    fn log(&self) -> PathBuf {
        self.folder.with_file_name("git.log")
    }

    /// Returns the end of what the command printed.
    fn run(&self, arguments: &[&str]) -> Result<String> {
        let path = self.log();
        let log = File::options().read(true).write(true).create(true).truncate(true).open(&path);
        let mut log = log.map_err(Error::at(&path))?;
        let mut command = Command::new("git");
        command.args(arguments).current_dir(&self.folder).env_clear().envs(&self.environment);
        command.stdin(Stdio::null()).stdout(log.try_clone().map_err(Error::at(&path))?);
        command.stderr(log.try_clone().map_err(Error::at(&path))?);
        let unstarted = |error| Error::Git(format!("the program does not start: {error}"));
        let enclose =
            |it: &Sandbox| it.enclose(&mut command).and_then(|()| Group::of(&mut command));
        let _group = self.sandbox.as_ref().map(enclose).transpose().map_err(unstarted)?;
        let mut child = command.spawn().map_err(unstarted)?;
        let status = self.watch(&mut child).inspect_err(|_| {
            let _ = (child.kill(), child.wait());
        })?;

        let mut output = Vec::new();
        let start = log.stream_position().unwrap_or(0).saturating_sub(MAX_OUTPUT_BYTES);
        log.seek(SeekFrom::Start(start))
            .and_then(|_| log.read_to_end(&mut output))
            .map_err(Error::at(&path))?;
        let output =
            String::from_utf8_lossy(&output).split_whitespace().collect::<Vec<_>>().join(" ");
        if status.success() { Ok(output) } else { Err(Error::Git(output)) }
    }

    /// Waits for the command, for as long as it keeps within the limits of time and space.
    fn watch(&self, child: &mut Child) -> Result<ExitStatus> {
        let started = Instant::now();
        let mut measured = started;
        loop {
            if let Some(status) = child.try_wait().map_err(Error::at(&self.folder))? {
                return Ok(status);
            }
            if started.elapsed() > TIMEOUT {
                return Err(Error::Git(format!(
                    "it took more than {} minutes",
                    TIMEOUT.as_secs() / 60
                )));
            }
            if measured.elapsed() > Duration::from_millis(500) {
                Limits::MODULE.check_folder(&self.folder.with_file_name(""))?;
                measured = Instant::now();
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn set(&mut self, key: &str, value: &str) {
        let n = self.settings;
        self.settings += 1;
        self.environment.extend([
            (format!("GIT_CONFIG_KEY_{n}"), key.to_owned()),
            (format!("GIT_CONFIG_VALUE_{n}"), value.to_owned()),
            ("GIT_CONFIG_COUNT".to_owned(), self.settings.to_string()),
        ]);
    }

    /// Answers for one origin only, so neither a redirect nor a submodule takes the login elsewhere.
    fn log_in(&mut self, origin: &str, username: &str, password: &str) -> Result<()> {
        let [username, password] = [username, password].map(|it| it.trim_end_matches(['\r', '\n']));
        if [username, password].iter().any(|it| it.contains(char::is_control)) {
            return Err(Error::Refused(format!(
                "the login for {origin} holds a control character"
            )));
        }
        let name = format!("FURROW_GIT_LOGIN_{}", self.settings);
        self.set(
            &format!("credential.{origin}.helper"),
            &format!(r#"!f() {{ printf %s "${name}"; }}; f"#),
        );
        self.environment.insert(name, format!("username={username}\npassword={password}\n"));
        Ok(())
    }

    /// Submodules may be on any of the tenant's hosts.
    fn log_in_everywhere(&mut self, keyring: &Keyring, url: &Url) -> Result<()> {
        let mut origins: Vec<Url> =
            keyring.keys().flat_map(|host| Url::parse(&format!("https://{host}"))).collect();
        if url.scheme() == "https" || url.scheme() == "http" && is_loopback(url) {
            origins.push(url.clone());
        }
        for origin in origins {
            let Some(credentials) = crate::install::access::credentials_for(keyring, &origin)
            else {
                continue;
            };
            if let Some(password) = credentials.password.as_ref().or(credentials.token.as_ref()) {
                let username = credentials.username.as_deref().unwrap_or("x-access-token");
                self.log_in(&origin.origin().ascii_serialization(), username, password)?;
            }
        }
        Ok(())
    }

    /// Gives each host its own key, and trusts only the host keys that the tenant lists.
    fn ssh_config(&self, keyring: &Keyring, url: &Url) -> Result<String> {
        let (mut config, mut known_hosts) = (String::new(), String::new());
        for (index, (host, credentials)) in keyring.iter().enumerate() {
            known_hosts.extend(credentials.known_hosts.iter().map(|lines| format!("{lines}\n")));
            let name = host.split(':').next().unwrap_or_default().to_lowercase();
            let is_plain =
                name.bytes().all(|it| it.is_ascii_alphanumeric() || b".-_".contains(&it));
            if let Some(identity) =
                credentials.identity.as_ref().filter(|_| is_plain && !name.is_empty())
            {
                let path = self.write_secret(&format!("identity-{index}"), identity)?;
                let _ = writeln!(config, "Host {name}\nIdentityFile {}", quoted(&path));
            }
        }
        if url.scheme() == "ssh"
            && known_hosts.is_empty()
            && !Path::new("/etc/ssh/ssh_known_hosts").exists()
        {
            let host = url.host_str().unwrap_or_default();
            return Err(Error::Git(format!(
                "the credentials for {host} need known_hosts, to tell that it is genuine"
            )));
        }
        let known_hosts = quoted(&self.write_secret("known_hosts", &known_hosts)?);
        Ok(format!(
            "{config}Host *\nUserKnownHostsFile {known_hosts}\nStrictHostKeyChecking yes\nUpdateHostKeys no\n\
             IdentityFile none\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n\
             ConnectTimeout 15\nServerAliveInterval 20\n"
        ))
    }

    /// Writes a file of the stage, and puts its path in the variable `name`.
    fn keep_secret(&mut self, name: &str, text: &str) -> Result<()> {
        let path = self.write_secret(name, text)?;
        self.environment.insert(name.to_owned(), path.to_string_lossy().into_owned());
        Ok(())
    }

    /// SSH takes a key only if others cannot read it, and each of its lines ends in a line feed.
    fn write_secret(&self, name: &str, text: &str) -> Result<PathBuf> {
        let path = self.folder.with_file_name(name);
        let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
        let mut lines = text.trim_start_matches('\u{feff}').lines();
        file.and_then(|mut file| lines.try_for_each(|line| writeln!(file, "{line}")))
            .map_err(Error::at(&path))?;
        Ok(path)
    }
}

/// The server's own name for what a clone calls `origin/BRANCH`.
fn branch_of_origin(name: &str) -> Option<String> {
    let branch = name.strip_prefix("remotes/").unwrap_or(name).strip_prefix("origin/")?;
    Some(if branch == "HEAD" { branch.into() } else { format!("refs/heads/{branch}") })
}

fn check_ref(name: &str) -> Result<()> {
    let is_odd = |c: char| c.is_control() || " :*?[\\".contains(c);
    if name.starts_with(['-', '+', '^']) || name.contains(is_odd) {
        return Err(Error::Refused(format!("the ref {name:?} is not a branch, a tag or a commit")));
    }
    Ok(())
}

fn cannot_get(url: &Url) -> impl FnOnce(Error) -> Error {
    move |error| match error {
        Error::Git(said) => Error::Git(format!("git cannot get {}: {said}", redacted(url))),
        other => other,
    }
}

/// A path as one word of SSH's configuration.
fn quoted(path: &Path) -> String {
    format!(
        "\"{}\"",
        path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%")
    )
}
