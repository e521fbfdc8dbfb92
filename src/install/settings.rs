//! The CLI configuration: where providers come from, and the owner's tokens.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use url::Url;

use super::access::{Credentials, Keyring};
use super::syntax::{self, Item};
use super::{Environment, variable};
use crate::addr::Provider;
use crate::config::environment;
use crate::diag::{Diagnostic, Diagnostics};

#[derive(Default)]
pub struct Settings {
    pub environment: Environment,
    /// `None` without a `provider_installation` block.
    pub methods: Option<Vec<Method>>,
    pub dev_overrides: BTreeMap<Provider, PathBuf>,
    pub keyring: Keyring,
    /// Base URLs by host and service, from `host` blocks. They replace discovery.
    pub services: BTreeMap<String, BTreeMap<String, String>>,
    pub warnings: Diagnostics,
    plugin_cache_dir: Option<PathBuf>,
}

/// One block of `provider_installation`.
pub struct Method {
    pub origin: Origin,
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Folder(PathBuf),
    Mirror(Url),
    Registry,
}

/// Host, namespace and name, each perhaps `*`.
struct Pattern([String; 3]);

impl Settings {
    pub fn load(environment: Environment) -> Result<Self, Diagnostic> {
        let mut settings = Self { environment, ..Self::default() };
        settings.read_netrc();
        for path in settings.files() {
            for item in syntax::read(&path, None)?.unwrap_or_default() {
                settings.take(&item)?;
            }
        }
        for (name, token) in &settings.environment {
            if let Some(host) = name.strip_prefix("TF_TOKEN_") {
                let host = host.replace("__", "-").replace('_', ".").to_lowercase();
                settings.keyring.entry(host).or_default().token = Some(token.clone());
            }
        }
        Ok(settings)
    }

    pub fn cache_dir(&self) -> PathBuf {
        let plugins = self.path("TF_PLUGIN_CACHE_DIR").or(self.plugin_cache_dir.clone());
        let user = self.path("XDG_CACHE_HOME").or(self.in_home(".cache"));
        let shared =
            plugins.map(|dir| dir.join(".furrow")).or(user.map(|dir| dir.join("furrow/packages")));
        shared.unwrap_or_else(|| ".terraform/furrow-packages".into())
    }

    /// The filesystem mirrors that count when there is no `provider_installation`.
    pub fn implied_mirrors(&self) -> Vec<PathBuf> {
        let own = self.path("XDG_DATA_HOME").or(self.in_home(".local/share"));
        let shared = variable(&self.environment, "XDG_DATA_DIRS");
        let shared = std::env::split_paths(shared.unwrap_or("/usr/local/share:/usr/share"));
        let data = own.into_iter().chain(shared).map(|dir| dir.join("terraform/plugins"));
        self.in_home(".terraform.d/plugins").into_iter().chain(data).collect()
    }

    fn files(&mut self) -> Vec<PathBuf> {
        if let Some(named) = self.path("TF_CLI_CONFIG_FILE").or(self.path("TERRAFORM_CONFIG")) {
            if !named.exists() {
                let detail = format!("{} does not exist, so no mirror is set.", named.display());
                let warning = Diagnostic::warning("The CLI configuration is missing");
                self.warnings.push(warning.detail(detail));
            }
            return vec![named];
        }
        let xdg = self.path("XDG_CONFIG_HOME").map(|dir| dir.join("opentofu"));
        let main = [
            self.in_home(".tofurc"),
            self.in_home(".terraformrc"),
            xdg.as_ref().map(|dir| dir.join("tofurc")),
        ];
        let main = main.into_iter().flatten().find(|path| path.exists());
        let folders = self.in_home(".terraform.d").into_iter().chain(xdg);
        let entries = folders.flat_map(std::fs::read_dir).flatten().flatten();
        let is_settings = |path: &PathBuf| {
            [".tfrc", ".tfrc.json"].iter().any(|end| path.to_string_lossy().ends_with(end))
        };
        let mut more: Vec<_> = entries.map(|entry| entry.path()).filter(is_settings).collect();
        more.sort();
        main.into_iter().chain(more).collect()
    }

    fn take(&mut self, item: &Item) -> Result<(), Diagnostic> {
        match item.name.as_str() {
            "plugin_cache_dir" => self.plugin_cache_dir = Some(self.expand(item.text()?).into()),
            "provider_installation" if self.methods.is_some() => {
                return Err(item.invalid("There may be only one such block."));
            }
            "provider_installation" => self.take_methods(item)?,
            "credentials" => {
                for host in item.items()? {
                    let token = host.get("token")?.map(Item::text).transpose()?;
                    let credentials = self.keyring.entry(host.name.to_lowercase()).or_default();
                    credentials.token = token.map(str::to_owned);
                }
            }
            "host" => {
                for host in item.items()? {
                    let services = self.services.entry(host.name.to_lowercase()).or_default();
                    for service in host.required("services")?.items()? {
                        services.extend(
                            service.text().ok().map(|url| (service.name.clone(), url.into())),
                        );
                    }
                }
            }
            // The file is shared with the CLIs, which also pass over a setting that they do not know.
            other => {
                if let Some(why) = environment::refusal(other, "") {
                    return Err(item.invalid(why));
                }
            }
        }
        Ok(())
    }

    fn take_methods(&mut self, installation: &Item) -> Result<(), Diagnostic> {
        let mut methods = Vec::new();
        for block in installation.items()? {
            let origin = match block.name.as_str() {
                "direct" => Origin::Registry,
                "filesystem_mirror" => Origin::Folder(block.required("path")?.text()?.into()),
                "network_mirror" => Origin::Mirror(mirror_url(block.required("url")?)?),
                "dev_overrides" => {
                    for item in block.items()? {
                        let provider =
                            item.name.parse().map_err(|why| item.invalid(format!("{why}.")))?;
                        self.dev_overrides.insert(provider, item.text()?.into());
                    }
                    continue;
                }
                _ => {
                    let known = "direct, filesystem_mirror, network_mirror and dev_overrides";
                    return Err(block.invalid(format!("The supported methods are {known}.")));
                }
            };
            let (include, exclude) = (patterns(block, "include")?, patterns(block, "exclude")?);
            methods.push(Method { origin, include, exclude });
        }
        self.methods = Some(methods);
        Ok(())
    }

    /// Takes the logins that archives on web servers may need.
    fn read_netrc(&mut self) {
        let path = self.path("NETRC").or(self.in_home(".netrc"));
        let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let mut words = lines.flat_map(str::split_whitespace).map(str::to_owned);
        let mut machine: Option<&mut Credentials> = None;
        while let Some(word) = words.next() {
            match (word.as_str(), &mut machine) {
                ("machine", _) => {
                    machine = words.next().map(|host| self.keyring.entry(host).or_default())
                }
                ("default", _) => machine = None,
                ("login", Some(machine)) => machine.username = words.next(),
                ("password", Some(machine)) => machine.password = words.next(),
                _ => {}
            }
        }
    }

    /// Replaces `$NAME` and `${NAME}`.
    fn expand(&self, text: &str) -> String {
        let name = regex::Regex::new(r"\$\{?(\w+)\}?").expect("the pattern is valid");
        let value = |found: &regex::Captures| variable(&self.environment, &found[1]).unwrap_or("");
        name.replace_all(text, value).into_owned()
    }

    fn path(&self, name: &str) -> Option<PathBuf> {
        variable(&self.environment, name).map(PathBuf::from)
    }

    fn in_home(&self, path: impl AsRef<Path>) -> Option<PathBuf> {
        self.path("HOME").map(|home| home.join(path))
    }
}

impl Method {
    pub fn serves(&self, provider: &Provider) -> bool {
        let any = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(provider));
        (self.include.is_empty() || any(&self.include)) && !any(&self.exclude)
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_lowercase();
        let parts = match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] => [Provider::TERRAFORM_HOST, namespace, name],
            [host, namespace, name] => [host, namespace, name],
            _ => return None,
        };
        let is_whole = |part: &&str| *part == "*" || !(part.is_empty() || part.contains('*'));
        parts.iter().all(is_whole).then(|| Self(parts.map(str::to_owned)))
    }

    /// Either public registry's name stands for both, as it does in a provider's address.
    fn matches(&self, provider: &Provider) -> bool {
        let [host, namespace, name] = &self.0;
        let fits = |pattern: &str, part: &str| pattern == "*" || pattern == part;
        let is_public =
            [Provider::TERRAFORM_HOST, Provider::OPENTOFU_HOST].contains(&host.as_str());
        (fits(host, &provider.host) || is_public && provider.is_public())
            && fits(namespace, &provider.namespace)
            && fits(name, &provider.name)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Mirror(url) => super::access::redacted(url).fmt(f),
            Self::Registry => f.write_str("its registry"),
        }
    }
}

fn patterns(block: &Item, name: &str) -> Result<Vec<Pattern>, Diagnostic> {
    let Some(item) = block.get(name)? else { return Ok(Vec::new()) };
    let invalid =
        |text| item.invalid(format!("{text:?} is not a pattern such as \"example.com/*/*\"."));
    item.texts()?
        .into_iter()
        .map(|text| Pattern::parse(text).ok_or_else(|| invalid(text)))
        .collect()
}

fn mirror_url(item: &Item) -> Result<Url, Diagnostic> {
    let url = Url::parse(item.text()?).ok().filter(|url| url.scheme() == "https");
    url.ok_or_else(|| item.invalid("A network mirror needs an https:// URL."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Settings, Diagnostic> {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".terraform.d")).unwrap();
        for (name, text) in files {
            std::fs::write(home.path().join(name), text).unwrap();
        }
        let home = [("HOME", home.path().to_str().unwrap())];
        Settings::load(
            home.iter().chain(variables).map(|(k, v)| (k.to_string(), v.to_string())).collect(),
        )
    }

    #[test]
    fn exclude_wins_and_the_public_hosts_are_one() {
        let text = r#"provider_installation {
            filesystem_mirror { path = "/m" include = ["registry.opentofu.org/*/*"] exclude = ["*/*/tls"] }
            direct { exclude = ["hashicorp/*"] }
        }"#;
        let methods = load(&[(".tofurc", text)], &[]).unwrap().methods.unwrap();
        let served = |it: &str| [0, 1].map(|n| methods[n].serves(&it.parse().unwrap()));
        assert_eq!(served("hashicorp/aws"), [true, false]);
        assert_eq!(served("hashicorp/tls"), [false, false]);
        assert_eq!(served("acme/dns"), [true, true]);
        assert_eq!(served("example.com/hashicorp/aws"), [false, true]);
    }

    #[test]
    fn credentials_come_from_files_and_then_variables() {
        let files = [
            (
                ".terraformrc",
                r#"credentials "A.test" { token = "rc" } credentials "my-b.test" { token = "old" }"#,
            ),
            (
                ".terraform.d/credentials.tfrc.json",
                r#"{"credentials": {"c.test": {"token": "json"}}}"#,
            ),
            (".netrc", "machine d.test login me password pw\ndefault login no password no"),
        ];
        let keyring = load(&files, &[("TF_TOKEN_my__b_test", "new")]).unwrap().keyring;
        let tokens = ["a.test", "my-b.test", "c.test"].map(|host| keyring[host].token.as_deref());
        assert_eq!(tokens, [Some("rc"), Some("new"), Some("json")]);
        assert_eq!(keyring["d.test"].password.as_deref(), Some("pw"));
    }

    #[test]
    fn the_cache_follows_plugin_cache_dir() {
        let files = [(".tofurc", r#"plugin_cache_dir = "${BASE}/$SUB""#)];
        let settings = load(&files, &[("BASE", "/a"), ("SUB", "b")]).unwrap();
        assert_eq!(settings.cache_dir(), Path::new("/a/b/.furrow"));
    }

    #[test]
    fn mistakes_are_errors() {
        for (block, expected) in [
            (r#"network_mirror { url = "http://m.test/" }"#, "needs an https://"),
            ("filesystem_mirror {}", "needs \"path\""),
            (r#"direct { include = ["aws"] }"#, "not a pattern"),
            ("oci_mirror {}", "supported methods"),
        ] {
            let text = format!("provider_installation {{ {block} }}");
            let error = load(&[(".tofurc", &text)], &[]).err().unwrap();
            assert!(error.detail.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_named_file_that_is_missing_is_a_warning() {
        let settings = load(&[], &[("TF_CLI_CONFIG_FILE", "/no/such.tfrc")]).unwrap();
        assert!(settings.warnings[0].detail.contains("/no/such.tfrc"));
    }
}
