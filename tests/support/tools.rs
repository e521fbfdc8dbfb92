//! Finds the bench's tools and providers, and gives them an environment that stays on loopback.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use walkdir::WalkDir;

use super::{Args, REGION, new_dir};

/// The discard port: a client that strays here is refused at once.
const NOWHERE: &str = "http://127.0.0.1:9";
const REGISTRIES: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

/// The path of `furrow` (which `FURROW_BINARY` overrides), or of a tool from `environment.yml`.
pub fn tool(name: &str) -> PathBuf {
    match name {
        "furrow" => {
            let chosen = env::var_os("FURROW_BINARY");
            std::path::absolute(chosen.unwrap_or(env!("CARGO_BIN_EXE_furrow").into())).unwrap()
        }
        _ => installed(Path::new("bin").join(name)),
    }
}

/// A command for [`tool`], with [`environment`] and nothing of the caller's.
pub fn command(name: &str) -> Command {
    let mut command = Command::new(tool(name));
    command.env_clear().envs(environment()).stdin(Stdio::null());
    command
}

/// The folder of a package in `tests/extras.txt`, given as `NAME-VERSION`. Only the tests have these.
pub fn extra(package: &str) -> PathBuf {
    installed(Path::new("extras").join(package))
}

/// A command for Terragrunt, which runs the bench's OpenTofu.
pub fn terragrunt(args: impl Args) -> Command {
    let mut command = Command::new(extra("terragrunt-1.0.6").join("bin/terragrunt"));
    command.args(args.words()).env_clear().envs(environment()).stdin(Stdio::null());
    command.env("TG_TF_PATH", tool("tofu")).env("TG_NON_INTERACTIVE", "true");
    command
}

/// Variables under which providers come from [`mirror`], and no client leaves this machine.
pub fn environment() -> BTreeMap<String, String> {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| new_dir("home"));
    let path = format!("{}:/usr/local/bin:/usr/bin:/bin", installed("bin").display());
    let variables = [
        ("PATH", path.as_str()),
        ("HOME", &HOME.to_string_lossy()),
        ("LANG", "C.UTF-8"),
        ("TF_CLI_CONFIG_FILE", &cli_config().to_string_lossy()),
        ("CHECKPOINT_DISABLE", "1"),
        ("HTTPS_PROXY", NOWHERE),
        ("NO_PROXY", "127.0.0.1,localhost"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", NOWHERE),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_REGION", REGION),
        ("AWS_DEFAULT_REGION", REGION),
    ];
    variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// A filesystem mirror that holds every provider of the bench under both registries' names.
pub fn mirror() -> &'static Path {
    static MIRROR: LazyLock<PathBuf> = LazyLock::new(|| {
        let mirror = new_dir("mirror");
        let extras = installed("").join("extras").read_dir().into_iter().flatten();
        for prefix in extras.map(|it| it.unwrap().path()).chain([installed("")]) {
            let plugins = prefix.join("plugins/registry.terraform.io");
            // NAMESPACE/TYPE/VERSION/PLATFORM
            for platform in WalkDir::new(&plugins).min_depth(4).max_depth(4).into_iter().flatten() {
                for registry in REGISTRIES {
                    let link = mirror.join(registry).join(platform.relative_path());
                    fs::create_dir_all(link.parent().unwrap()).unwrap();
                    std::os::unix::fs::symlink(platform.path(), link).unwrap();
                }
            }
        }
        mirror
    });
    &MIRROR
}

/// A CLI configuration file that names [`mirror`] as the only source of providers.
pub fn cli_config() -> &'static Path {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        let file = new_dir("cli").join("cli.tfrc");
        let method = format!("  filesystem_mirror {{\n    path = {:?}\n  }}\n", mirror());
        fs::write(&file, format!("provider_installation {{\n{method}}}\n")).unwrap();
        file
    });
    &FILE
}

/// The executable of the provider `hashicorp/NAME`.
pub fn provider_binary(name: &str) -> PathBuf {
    WalkDir::new(installed(format!("plugins/registry.terraform.io/hashicorp/{name}")))
        .into_iter()
        .map(|entry| entry.unwrap())
        .find(|entry| entry.file_name().to_string_lossy().starts_with("terraform-provider-"))
        .unwrap_or_else(|| panic!("the provider {name} has no executable"))
        .into_path()
}

/// A path inside this repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path inside the folder where `./dev` installs the tools.
fn installed(path: impl AsRef<Path>) -> PathBuf {
    let tools = env::var_os("FURROW_TOOLS").map(PathBuf::from).unwrap_or_else(|| {
        env::home_dir().expect("there is a home directory").join(".cache/furrow/bench")
    });
    let path = tools.join(path);
    assert!(path.exists(), "{} is missing: run ./dev test, which installs it", path.display());
    path
}
