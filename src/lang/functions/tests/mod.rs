//! Calls in, values out. The `.txt` tables hold OpenTofu 1.11.5's answers, in which `error` stands
//! for any refusal. The tests below are of what is Furrow's own: messages, limits and confinement.

use std::fs;
use std::os::unix::fs::symlink;

use base64::Engine;
use tempfile::TempDir;

use super::*;
use crate::lang::tests::{Variables, check, check_with, outcome};
use crate::value::Marks;

/// A scope whose folder is `source`, with a file `outside` beside that.
fn with_files(more: &[(&str, &str)]) -> (TempDir, Variables) {
    let (top, mut scope) = (TempDir::new().unwrap(), Variables::usual());
    let usual = [
        ("hello.txt", "héllo\n"),
        ("greet.tftpl", "Dear ${name}${join(\", \", more)}"),
        ("conf/a.json", "{\"a\": [1, 2]}\n"),
        ("conf/sub/b.yaml", ""),
        ("../outside", "not yours"),
    ];
    scope.context.dir = top.path().join("source");
    for (name, text) in usual.iter().chain(more) {
        let path = scope.context.dir.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    (top, scope)
}

#[track_caller]
fn check_in(scope: &Variables, table: &str) {
    check_with(table, |text| outcome(scope.eval(text)));
}

macro_rules! tables {
    ($($family:ident),*) => {$(
        #[test]
        fn $family() {
            let (_top, scope) = with_files(&[]);
            check_with(include_str!(concat!(stringify!($family), ".txt")), |text| {
                scope.eval(text).map_or("error".into(), |value| format!("{value:?}"))
            });
        }
    )*};
}

mod as_opentofu {
    use super::*;

    tables!(collections, conversion, encoding, files, format, lists, networks, numbers);
    tables!(patterns, sets, strings, time, unknowns, yaml);
}

#[test]
fn an_error_points_at_its_argument() {
    check(
        r#"
        substr("a", 0.5, 1)  →  `0.5`: …
        join(",", ["a"], [null])  →  `[null]`: …
        format("%s %d", "a", "b")  →  `"b"`: …
        format("%s", "a", "spare")  →  `"spare"`: …
        upper("a", "b")  →  `"b"`: …
        cidrsubnets("10.0.0.0/24", 1, 2, "1")  →  `"1"`: …
        "#,
    );
}

/// Every function is given every mixture of awkward arguments.
#[test]
fn no_argument_panics_or_shows_a_secret() {
    let (_top, scope) = with_files(&[]);
    let awkward = "[null, var.any, var.names, var.password, \"\", \"%[한\", -1, 1e30, 1 / 0, [], \
                   [null, var.password], toset([var.id, \"a\"]), { (var.password) = [1] }]";
    let awkward = scope.eval(awkward).unwrap();
    let all = awkward.children();
    let mut lists = vec![vec![]];
    for at in 0..1 + all.len() + all.len().pow(2) {
        let shorter: Vec<Value> = lists[at].clone();
        lists.extend(all.iter().map(|last| [&shorter[..], std::slice::from_ref(last)].concat()));
    }
    struct Unchanged;
    impl Templates for Unchanged {
        fn render(&self, source: Arc<Source>, _: &Value) -> Result<Value, Diagnostics> {
            Ok(source.text.as_str().into())
        }
    }
    for function in REGISTRY.values() {
        for args in &lists {
            let result = function.call(args.clone(), &scope.context, &Unchanged);
            let shown = result.map_or_else(|error| error.message, |value| value.to_string());
            let meant = function.name == "nonsensitive";
            assert!(meant || !shown.contains("hunter2"), "{}{args:?}: {shown}", function.name);
        }
    }
}

#[test]
fn what_would_be_huge_is_refused_before_it_is_built() {
    let laughs = (1..10).fold("a0: &a0 [x, x, x, x, x, x, x, x, x]\\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [{}]\\n", format!("*a{},", n - 1).repeat(9))
    });
    let scope = Variables::usual();
    for (text, limit) in [
        ("range(1e18)", "1024"),
        ("setproduct(range(1000), range(1000), range(1000))", "256 MiB"),
        (r#"format("%99999999999999999999s", "a")"#, "1000000"),
        (r#"format("%.99999f", 1)"#, "20000"),
        (r#"indent(1e12, "a\nb")"#, "256 MiB"),
        (r#"join(format("%999999s", ""), range(1000))"#, "256 MiB"),
        (r#"replace(format("%999s", ""), " ", format("%999999s", ""))"#, "256 MiB"),
        (r#"replace(format("%999s", ""), "/ /", format("%999999s", ""))"#, "256 MiB"),
        (r#"[for n in range(30) : [for m in range(1000) : 1e9999]]"#, "256 MiB"),
        (r#"bcrypt("a", 31)"#, "16"),
        (r#"yamldecode(replace(format("%99999s", ""), " ", "["))"#, "100 deep"),
        (r#"yamldecode(replace(format("%101s", ""), " ", "- "))"#, "100 deep"),
        (r#"regex(replace(format("%9999s", ""), " ", "("), "")"#, "not valid"),
        (&format!("yamldecode(\"{laughs}\")"), "limit"),
    ] {
        let said = scope.eval(text).unwrap_err()[0].detail.clone();
        assert!(said.contains(limit), "{text}: {said}");
    }
}

#[test]
fn templates_may_recurse_but_not_without_end() {
    let (_top, scope) = with_files(&[
        ("down", r#"%{ if n > 0 }${n}${templatefile("down", { n = n - 1 })}%{ endif }"#),
        ("twice", r#"%{ for n in [1, 2] }${try(templatefile("twice", {}), "")}%{ endfor }"#),
    ]);
    assert!(outcome(scope.eval(r#"templatefile("twice", {})"#)).contains("20000 others"));
    assert!(outcome(scope.eval(r#"templatefile("down", { n = 99 })"#)).contains("64 deep"));
    check_in(&scope, r#"templatefile("down", { n = 9 })  →  "987654321""#);
}

#[test]
fn a_confined_scope_learns_nothing_of_files_outside() {
    let (top, mut scope) = with_files(&[("링크/한.txt", "inside")]);
    let dir = scope.context.dir.clone();
    symlink("../../outside", dir.join("conf/out")).unwrap();
    symlink("../../absent", dir.join("conf/dangling")).unwrap();
    symlink("../..", dir.join("링크/up")).unwrap();
    symlink("링크/한.txt", dir.join("in")).unwrap();
    check_in(&scope, r#"file("conf/out")  →  "not yours""#);

    scope.context.confine = Some(crate::sandbox::SourceDir::complete(dir));
    check_in(
        &scope,
        r#"[file("in"), file("../source/in"), fileexists("no/such")]  →  ["inside", "inside", false]
           fileset(".", "링크/?.txt")  →  toset(["링크/한.txt"])"#,
    );
    let absolute = top.path().join("outside").display().to_string();
    for path in
        ["../outside", "../absent", "conf/out", "conf/dangling", "링크/up/outside", &absolute]
    {
        for call in
            ["file(P)", "fileexists(P)", "filemd5(P)", "templatefile(P, {})", "fileset(P, \"*\")"]
        {
            let said = outcome(scope.eval(&call.replace('P', &format!("{path:?}"))));
            assert!(said.contains("outside the source"), "{call} of {path}: {said}");
        }
    }
    for pattern in ["../*", "conf/o*", "링크/*/*"] {
        let said = outcome(scope.eval(&format!("fileset(\".\", {pattern:?})")));
        assert!(said.contains("outside the source"), "{pattern}: {said}");
    }
}

#[test]
fn a_document_decodes_alike_however_it_was_saved() {
    for (decode, clean) in [
        ("jsondecode", "{\n\"이름\": [1]\n}\n"),
        ("yamldecode", "# 주석\n이름: yes\n글: |\n  a\n  b\n"),
        ("csvdecode", "\"이름\",b\n1,\"x\ny\"\n"),
    ] {
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let (_top, scope) = with_files(&[("clean", clean), ("saved", &saved)]);
        let read = |name| scope.eval(&format!("{decode}(file(\"{name}\"))")).unwrap();
        assert_eq!(read("saved"), read("clean"));
    }
}

#[test]
fn the_clock_and_chance_wait_for_apply() {
    let mut scope = Variables::usual();
    let all = r#"[timestamp(), uuid(), bcrypt("word", 4), plantimestamp()]"#;
    assert!(scope.eval(all).unwrap().children().iter().all(Value::is_unknown));

    scope.context.phase = Phase::Apply;
    scope.context.plan_time = Some("2024-03-05T07:08:09.9Z".parse().unwrap());
    let all = scope.eval(all).unwrap();
    let text = |at: usize| all.children()[at].as_str().unwrap();
    assert!(text(0).len() == 20 && text(0).parse::<jiff::Timestamp>().is_ok());
    assert!(uuid::Uuid::try_parse(text(1)).is_ok());
    assert!(text(2).starts_with("$2a$04$") && bcrypt::verify("word", text(2)).unwrap());
    assert_eq!(text(3), "2024-03-05T07:08:09Z");
}

#[test]
fn only_the_languages_own_marks_can_be_taken_off() {
    let mut scope = Variables::usual();
    scope.values = Value::object([
        ("brief", Value::from("a").with_marks(Marks::EPHEMERAL)),
        ("secret", Value::from("a").with_marks(Marks::SECRET)),
    ]);
    check_in(
        &scope,
        "ephemeralasnull({ a = [var.brief], b = 1 })  →  { a = [tostring(null)], b = 1 }
         issensitive(var.secret)  →  false",
    );
    assert_eq!(scope.eval("nonsensitive(upper(var.secret))").unwrap().marks(), Marks::SECRET);
}

#[test]
fn rsadecrypt_reads_what_was_encrypted_for_its_key() {
    use rsa::pkcs1::EncodeRsaPrivateKey;
    let key = rsa::PrivateKey::new(&mut rand::rng(), 2048).unwrap();
    let sealed =
        key.to_public_key().encrypt(&mut rand::rng(), rsa::Pkcs1v15Encrypt, "한".as_bytes());
    let mut scope = Variables::usual();
    scope.values = Value::object([
        ("key", key.to_pkcs1_pem(rsa::pkcs1::LineEnding::CRLF).unwrap().as_str().into()),
        ("sealed", base64::engine::general_purpose::STANDARD.encode(sealed.unwrap()).into()),
    ]);
    check_in(
        &scope,
        r#"rsadecrypt(var.sealed, var.key)  →  "한"
           rsadecrypt("AAAA", var.key)  →  `"AAAA"`: …"#,
    );
}

#[test]
fn tfvars_are_laid_out_as_opentofu_does_and_read_back() {
    let text = r#"a         = 1
long_name = "x\n$${a}é\u0001"
o = {
  a = [1, {
    b   = 2
    ccc = []
  }]
  "b c" = {}
  z     = null
}
s = [{
  a = 1
  }, {
  b = true
}]
"#;
    let value = decode_tfvars(&text.into()).unwrap();
    assert_eq!(encode_tfvars(&value).unwrap().as_str(), Some(text));
    let last = encode_expr(value.get("s").unwrap()).unwrap();
    assert_eq!(last.as_str(), text.trim().rsplit("s = ").next());
    assert!(
        decode_tfvars(&"a = 1\nb = upper(\"a\")".into()).unwrap_err().message.contains("Line 2")
    );
    assert!(encode_tfvars(&Value::object([("a b", Value::NULL)])).is_err());
}
