//! Addresses of providers and of their configurations.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use unicode_normalization::UnicodeNormalization;

use super::module::write_prefix;
use super::{AddressError, ModulePath, Name};

/// A provider's source address: `registry.terraform.io/hashicorp/aws`.
///
/// Terraform's and OpenTofu's public registries count as one host when addresses are compared,
/// since states and mirrors name either. The spelling is kept, so it can be written back.
#[derive(Clone)]
pub struct Provider {
    pub host: Name,
    pub namespace: Name,
    pub name: Name,
}

impl Provider {
    /// The host of a source that names none. Both CLIs read a state that says so.
    pub const TERRAFORM_HOST: &str = "registry.terraform.io";
    pub const OPENTOFU_HOST: &str = "registry.opentofu.org";

    /// The provider of `terraform_data` and `terraform_remote_state`.
    pub fn builtin() -> Self {
        Self { host: "terraform.io".into(), namespace: "builtin".into(), name: "terraform".into() }
    }

    /// The provider meant by a local name that `required_providers` does not list.
    pub fn implied(name: &str) -> Self {
        if name == "terraform" {
            return Self::builtin();
        }
        let name = name.to_lowercase().into();
        Self { host: Self::TERRAFORM_HOST.into(), namespace: "hashicorp".into(), name }
    }

    pub fn is_builtin(&self) -> bool {
        self.key() == ("terraform.io", "builtin", "terraform")
    }

    /// Whether the host is one of the two public registries.
    pub fn is_public(&self) -> bool {
        [Self::TERRAFORM_HOST, Self::OPENTOFU_HOST].contains(&&*self.host)
    }

    /// The address as people write it, without a public registry's host.
    pub fn short(&self) -> String {
        match self.is_public() {
            true => format!("{}/{}", self.namespace, self.name),
            false => self.to_string(),
        }
    }

    fn key(&self) -> (&str, &str, &str) {
        let host = if self.is_public() { Self::TERRAFORM_HOST } else { &self.host };
        (host, &self.namespace, &self.name)
    }
}

/// Reads `[[HOST/]NAMESPACE/]NAME`, in any case. Every part is safe to use as a folder's name.
impl FromStr for Provider {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Self, AddressError> {
        let lower: String = text.to_lowercase().nfc().collect();
        let invalid = |why| Err(AddressError::new(text, why));
        let (host, namespace, name) = match lower.split('/').collect::<Vec<_>>()[..] {
            [name] if is_label(name) => return Ok(Self::implied(name)),
            [namespace, name] => (Self::TERRAFORM_HOST, namespace, name),
            [host, namespace, name] => (host, namespace, name),
            _ => return invalid("a provider is written [HOST/]NAMESPACE/NAME"),
        };
        let (domain, port) = host.split_once(':').unwrap_or((host, "443"));
        if !domain.split('.').all(is_label) || port.parse::<u16>().is_err() {
            return invalid("its first part is not a host name");
        }
        let host = if port == "443" { domain } else { host };
        // A state from Terraform 0.12 has `-` for a namespace, until `state replace-provider` mends it.
        if !is_label(namespace) && namespace != "-" || !is_label(name) {
            return invalid(
                "a provider's namespace and name take letters, digits and inner dashes",
            );
        }
        Ok(Self { host: host.into(), namespace: namespace.into(), name: name.into() })
    }
}

fn is_label(text: &str) -> bool {
    let allowed = |c: char| c.is_alphanumeric() || c == '-' || c == '_';
    !text.is_empty() && text.trim_matches('-') == text && text.chars().all(allowed)
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Provider {}

impl Hash for Provider {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Ord for Provider {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Provider {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// One configuration of a provider, as state spells it: `module.m.provider["HOST/NS/NAME"].alias`.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProviderConfig {
    pub module: ModulePath,
    pub provider: Provider,
    pub alias: Option<Name>,
}

impl ProviderConfig {
    /// The root module's configuration without an alias, which exists even without a block.
    pub fn default_for(provider: Provider) -> Self {
        Self { module: ModulePath::root(), provider, alias: None }
    }
}

impl fmt::Display for ProviderConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_prefix(f, self.module.calls())?;
        write!(f, "provider[\"{}\"]", self.provider)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn provider(text: &str) -> Provider {
        text.parse().unwrap()
    }

    #[test]
    fn the_public_registries_are_one_host_with_two_spellings() {
        let tofu = provider("registry.opentofu.org/hashicorp/aws");
        assert_eq!(tofu, provider("HashiCorp/aws"));
        assert_eq!(tofu, provider("aws"));
        assert_eq!(&*tofu.host, Provider::OPENTOFU_HOST);
        assert_ne!(tofu, provider("localhost:8443/hashicorp/aws"));
    }

    #[test]
    fn no_part_can_leave_a_folder() {
        for text in
            ["", "a//b", "../a/b", "a/../b", "a/b/c/d", "-a/b", "h:x/a/b", "h:443:443/a/b", "a/b c"]
        {
            assert!(text.parse::<Provider>().is_err(), "{text}");
        }
    }
}
