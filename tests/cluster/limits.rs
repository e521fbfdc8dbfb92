//! An input past each limit in the docs is refused by name, by an operator with little memory, and a
//! neighbour goes on. With `--nocapture`, it prints how long each took.

use std::io::Write;
use std::time::Instant;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

use crate::fixtures::*;
use crate::support::*;

/// What the operator may allocate. Unlike a limit on address space, this lets Go providers start.
const MEMORY: u64 = 1536 << 20;

/// `local.million` is a million spaces, and `local.thousand` a list.
const LOCALS: &str = r#"locals {
  million  = format("%1000000s", "")
  thousand = range(1000)
}
"#;

/// A name, a spec, and what the refusal says.
type Case = (&'static str, Value, &'static str);

#[test]
fn input_past_a_limit_is_refused_while_a_neighbour_goes_on() {
    let (registry, settings) = (Registry::start(), new_dir("cli").join("cli.tfrc"));
    std::fs::write(&settings, format!("provider_installation {{\n{}}}", registry.method()))
        .unwrap();
    let stage = Stage::start(json!({
        "providerMirror": {"volume": {}},
        "env": [
            {"name": "SSL_CERT_FILE", "value": Site::ca_file()},
            {"name": "TF_CLI_CONFIG_FILE", "value": settings},
        ],
    }));
    let pid = stage.operator.process().pid();
    let cap = Rlimit { current: Some(MEMORY), maximum: Some(MEMORY) };
    prlimit(Pid::from_raw(pid.cast_signed()), Resource::Data, cap).unwrap();

    let ns = stage.namespace("limits");
    let providers = ["archive", "huge", "crowded"].map(|name| registry.provider(name));
    ns.grant(json!({"providers": providers}));
    ns.workspace("neighbour", inline(DATA, json!({})));

    let site = &registry.site;
    let cases = [expressions(), modules(site), packages(&registry), states(site)];
    let mut unnamed = Vec::new();
    for (name, spec, limit) in cases.concat() {
        let start = Instant::now();
        ns.workspace(name, spec);
        ns.edit("neighbour", json!({"vars": {"text": name}}));
        let ended = |it: &Value| {
            ["True", "False"].iter().any(|ready| has_condition(&it["status"], "Ready", ready))
        };
        let status = ns.wait("workspace", name, ended)["status"].take();
        println!("{name:20} {:5.1} s, {}", start.elapsed().as_secs_f32(), peak_memory(pid));
        if !has_condition(&status, "Ready", "False") || !message(&status).contains(limit) {
            unnamed.push(format!("{name} does not say {limit:?}: {}", message(&status)));
        }
        assert_eq!(reason(&ns.ready("neighbour")), "Applied");
        ns.delete("workspace", name);
    }
    assert!(unnamed.is_empty(), "{}", unnamed.join("\n"));
}

fn expressions() -> Vec<Case> {
    let value = |text: &str| hcl(&format!("{LOCALS}locals {{\n it = {text}\n}}"));
    // `text` as many million times.
    let millions = |count: usize, text: &str| {
        format!(r#"replace(format("%{count}s", ""), " ", replace(local.million, " ", "{text}"))"#)
    };
    let twice = "${templatestring(me, { me = me })}".repeat(2).replace("${", "$${");
    let recursion = |template: &str| {
        let call = "templatestring(local.me, { me = local.me })";
        hcl(&format!("locals {{\n me = \"{template}\"\n it = {call}\n}}"))
    };
    let chain = |link: &str| {
        let links = (1..=120)
            .map(|n| format!("l{n} = {}\n", link.replace('@', &format!("local.l{}", n - 1))));
        hcl(&format!("locals {{\n l0 = 2\n {} }}", links.collect::<String>()))
    };
    let loops = "%{ for a in local.thousand }".repeat(3) + &"%{ endfor }".repeat(3);
    let attributes: String = (0..1000).map(|n| format!("a{n} = optional(number)\n")).collect();
    let mut padded = value("1");
    padded["source"]["inline"] = json!({
        "main.tf": format!(r#"{LOCALS}module "m" {{
          source = "./m"
          all    = flatten([for a in range(200) : [for b in local.thousand : {{}}]])
        }}"#),
        "m/main.tf": format!("variable \"all\" {{ type = list(object({{\n{attributes}}})) }}"),
    });
    let groups = format!("^{}a*{}", "(".repeat(15), ")".repeat(15));
    vec![
        ("nesting", value(&("[".repeat(50_000) + &"]".repeat(50_000))), "64 levels"),
        ("operators", value(&("1 + ".repeat(50_000) + "1")), "128"),
        ("template-size", value(&format!("templatestring({}, {{}})", millions(17, "a"))), "16 MiB"),
        ("template-depth", recursion("$${templatestring(me, { me = me })}"), "64 deep"),
        ("template-count", recursion(&twice), "20000"),
        ("value-depth", chain("[@]"), "100 collections"),
        ("value-shared", chain("[@, @]"), "256 MiB"),
        ("value-text", chain(r#""${@}${@}""#), "256 MiB"),
        (
            "value-json",
            value(&format!(r#"jsondecode("[${{{}}}1]")"#, millions(50, "1,"))),
            "256 MiB",
        ),
        ("value-csv", value(&format!("csvdecode({})", millions(100, ","))), "256 MiB"),
        ("value-groups", value(&format!(r#"regex("{groups}", {})"#, millions(18, "a"))), "256 MiB"),
        ("value-escapes", value(&format!("jsonencode({})", millions(60, "<"))), "256 MiB"),
        ("value-padded", padded, "256 MiB"),
        ("yaml", value(&format!("yamldecode({})", millions(30, "- 1\\n"))), "16 MiB"),
        ("loop-steps", value(&format!("can(\"{loops}\")")), "10000000 steps"),
        ("number", value("1e10001"), "1e10000"),
        ("product", chain("@ * @"), "1e10000"),
        ("range", value("range(1e18)"), "1024"),
        ("width", value(r#"format("%1000001s", "")"#), "1000000"),
        ("precision", value(r#"format("%.20001f", 1)"#), "20000"),
        ("bcrypt", value(r#"bcrypt("a", 31)"#), "16"),
        ("pattern", value(r#"regex(local.million, "")"#), "256 KiB"),
        ("timeadd", value(r#"timeadd("9999-01-01T00:00:00Z", "9000h")"#), "9999"),
    ]
}

fn modules(site: &Site) -> Vec<Case> {
    let counted =
        |n, count| format!("resource \"terraform_data\" \"x{n}\" {{ count = {count} }}\n");
    let summed: String = (0..6).map(|n| counted(n, 100_000)).collect();
    let call = |name, to: &str| format!("module \"{name}\" {{ source = \"{to}\" }}\n");
    let files = |files: Value| json!({"source": {"inline": files}});

    // Each module calls the next twice.
    let locals: String = (0..100).map(|n| format!("l{n} = 1\n")).collect();
    let mut doubling = json!({"main.tf": call("a", "./0"), "20/main.tf": ""});
    for level in 0..20 {
        let next = format!("../{}", level + 1);
        let text = format!("{}{}locals {{\n{locals}}}", call("a", &next), call("b", &next));
        doubling[format!("{level}/main.tf")] = text.into();
    }
    let multiplied = json!({
        "main.tf": "module \"m\" {\n source = \"./m\"\n count = 1000\n}", "m/main.tf": counted(0, 1000),
    });

    // Each folder has ten links to the next, so a search finds ten million entries.
    let mut maze = tar::Builder::new(Vec::new());
    add(&mut maze, "main.tf", br#"locals { it = fileset(path.module, "0/**/none") }"#);
    for (level, link) in (0..7).flat_map(|level| (0..10).map(move |link| (level, link))) {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_size(0);
        maze.append_link(&mut header, format!("{level}/{link}"), format!("../{}", level + 1))
            .unwrap();
    }
    add(&mut maze, "7/end", b"");

    let megabyte = r#"format("%1000000s", count.index)"#;
    let large =
        format!("resource \"terraform_data\" \"x\" {{\n count = 10000\n input = {megabyte}\n}}");
    let large_modules = json!({
        "main.tf": format!("module \"m\" {{\n source = \"./m\"\n count = 10000\n it = [for s in [{megabyte}] : [s, s]]\n}}"),
        "m/main.tf": "variable \"it\" {}",
    });

    let reading = br#"locals { it = filebase64("${path.module}/big") }"#;
    vec![
        ("module-depth", hcl(&call("again", "./")), "32 deep"),
        ("blocks", files(doubling), "500000 blocks"),
        ("instances", hcl(&counted(0, 100_001)), "100000"),
        ("multiplied", files(multiplied), "500000"),
        ("summed", hcl(&summed), "500000"),
        ("large-objects", hcl(&large), "memory budget of 1.0 GiB"),
        ("large-variables", files(large_modules), "memory budget of 1.0 GiB"),
        ("file-size", served(site, "/tf.tgz", zeros(b"", "big.tf", 17)), "16 MiB"),
        ("file-function", served(site, "/file.tgz", zeros(reading, "big", 129)), "128 MiB"),
        ("fileset", served(site, "/maze.tar", maze.into_inner().unwrap()), "1000000 files"),
    ]
}

fn packages(registry: &Registry) -> Vec<Case> {
    let site = &registry.site;
    let answering = |path: &str, page| {
        site.set(path, page);
        calling(&site.url(path))
    };
    let using = |name: &str, rest: &str| {
        let required = format!("{name} = {{ source = \"{}\" }}", registry.provider(name));
        hcl(&format!("terraform {{\n required_providers {{\n{required}\n}}\n}}\n{LOCALS}{rest}"))
    };
    let empty_files = |count: usize| {
        let names: Vec<_> = (0..count).map(|n| n.to_string()).collect();
        zip(&names.iter().map(|name| (name.as_str(), "")).collect::<Vec<_>>())
    };

    site.set("/modules/acme/wordy/aws/versions", Page::Stalled(33 << 20));
    let lock_file = " ".repeat(5 << 20);
    registry.publish_module(
        "locked",
        "1.0.0",
        &[("main.tf", DATA), (".terraform.lock.hcl", &lock_file)],
    );
    let locked = json!({"source": {"registry": {"module": registry.module("locked")}}});

    registry.publish_provider("huge", "1.0.0", b"");
    site.set("/files/huge/1.0.0/provider.zip", Page::Stalled(5 << 30));
    registry.publish_package("crowded", "1.0.0", empty_files(10_001));
    registry.publish_provider(
        "archive",
        "1.0.0",
        &std::fs::read(provider_binary("archive")).unwrap(),
    );
    let dynamic = r#"data "archive_file" "a" {
      type        = "zip"
      output_path = "a.zip"
      dynamic "source" {
        for_each = flatten([for _ in range(101) : local.thousand])
        content {
          filename = source.key
          content  = ""
        }
      }
    }"#;

    let redirect = Page::Header(302, "Location", "/round.zip".into());
    vec![
        ("packed", answering("/packed.zip", Page::Stalled(2 << 30)), "1024 MiB"),
        ("unpacked", served(site, "/unpacked.tgz", zeros(b"", "big", 1025)), "1024 MiB"),
        ("files", served(site, "/files.zip", empty_files(100_001)), "100000 files"),
        ("path", served(site, "/path.zip", zip(&[(&("a/".repeat(129) + "b"), "")])), "128 folders"),
        ("redirects", answering("/round.zip", redirect), "10 times"),
        (
            "pages",
            answering("/page", Page::Header(204, "X-Terraform-Get", "/page".into())),
            "5 web pages",
        ),
        ("answer", calling(&registry.module("wordy")), "32 MiB"),
        ("lock-file", locked, "4 MiB"),
        ("provider-size", using("huge", r#"resource "huge_thing" "a" {}"#), "4096 MiB"),
        ("provider-files", using("crowded", r#"resource "crowded_thing" "a" {}"#), "10000 files"),
        ("dynamic-blocks", using("archive", dynamic), "100000"),
    ]
}

fn states(site: &Site) -> Vec<Case> {
    site.set("/b/k", Page::Stalled(513 << 20));
    let backend = format!(
        r#"terraform {{
          backend "s3" {{
            bucket           = "b"
            key              = "k"
            use_path_style   = true
            endpoints        = {{ s3 = "{}" }}
            custom_ca_bundle = "ca.pem"
          }}
        }}"#,
        site.url("")
    );
    let mut on_site = inline(&backend, json!({"credentials": {"secretRef": {"name": "aws"}}}));
    on_site["source"]["inline"]["ca.pem"] =
        std::fs::read_to_string(Site::ca_file()).unwrap().into();

    let hashes = r#"output "it" {
      value = [for a in range(20) : [for b in range(1000) : sha512("${a} ${b}")]]
    }"#;
    vec![("state", on_site, "536870912"), ("secret", hcl(hashes), "1048576")]
}

fn hcl(text: &str) -> Value {
    inline(text, json!({}))
}

fn calling(source: &str) -> Value {
    hcl(&format!("module \"m\" {{ source = \"{source}\" }}"))
}

/// A spec that calls the module in `archive`.
fn served(site: &Site, path: &str, archive: Vec<u8>) -> Value {
    site.put(path, archive);
    calling(&site.url(path))
}

fn add(archive: &mut tar::Builder<Vec<u8>>, name: &str, content: &[u8]) {
    let mut header = tar::Header::new_gnu();
    header.set_size(content.len() as u64);
    archive.append_data(&mut header, name, content).unwrap();
}

/// A `.tgz` with `main.tf` and a file of zeros. One mebibyte is compressed, and then repeated.
fn zeros(main: &[u8], name: &str, mebibytes: usize) -> Vec<u8> {
    let gzip = |bytes: &[u8]| {
        let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packer.write_all(bytes).and_then(|()| packer.finish()).unwrap()
    };
    let (mut start, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    add(&mut start, "main.tf", main);
    header.set_size((mebibytes as u64) << 20);
    start.append_data(&mut header, name, std::io::empty()).unwrap();
    [gzip(start.get_ref()), gzip(&[0; 1 << 20]).repeat(mebibytes)].concat()
}

fn peak_memory(pid: u32) -> String {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    status.lines().find(|line| line.starts_with("VmHWM")).unwrap().to_owned()
}
