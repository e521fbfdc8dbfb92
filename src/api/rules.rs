//! What the API server refuses at `kubectl apply`: CEL rules, added to the generated schemas.
//!
//! A rule refuses only what could never work. The operator still checks everything itself, since
//! an object may be older than a rule.

use serde_json::{Value, json};

/// The API server estimates a rule's cost from these bounds, and refuses one that has none.
const MAX_ITEMS: usize = 1000;
const MAX_FILES: usize = 10_000;
const MAX_PATHS: usize = 100;
const MAX_PATH_LENGTH: usize = 1024;

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const UNITS: &str = "nanos|nsec|ns|usec|us|µs|millis|msec|ms|seconds?|secs?|s|minutes?|mins?|m|\
                     hours?|hrs?|h|days?|d|weeks?|wks?|w|months?|M|years?|yrs?|y";

/// Adds the rules to the schema of a `spec`, or of its field at `path`.
pub fn constrain(path: &str, schema: &mut Value) {
    if schema["type"] == "array" && schema["maxItems"].is_null() {
        schema["maxItems"] = MAX_ITEMS.into();
    }
    let checks = exactly_one(schema).into_iter().chain(checks_of(path));
    for check in checks {
        check.add_to(schema);
    }
    if let Some(items) = schema.get_mut("items") {
        constrain(&format!("{path}[]"), items);
    }
    if let Some(values) = schema.get_mut("additionalProperties").filter(|it| it.is_object()) {
        constrain(&format!("{path}[]"), values);
    }
    let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
    for (name, field) in fields.into_iter().flatten() {
        constrain(format!("{path}.{name}").trim_start_matches('.'), field);
    }
}

/// The table of rules, by the path of a field under `spec`.
fn checks_of(path: &str) -> Vec<Check> {
    match path {
        "source.inline" | "files" => files(),
        "source.git.url" | "git.url" => vec![
            not_empty(),
            rule("!self.startsWith('-')", "must be the URL of a repository, and not start with -"),
        ],
        "source.git.ref" | "git.ref" => pattern(
            255,
            r"([^-+^ :*?\[\\[:cntrl:]][^ :*?\[\\[:cntrl:]]*)?",
            "must be a branch, a tag or a commit, and not start with -",
        ),
        "source.registry.module" => pattern(
            MAX_PATH_LENGTH,
            "[^/]+(/[^/]+){2,3}(//.*)?",
            "must be NAMESPACE/NAME/SYSTEM, such as terraform-aws-modules/vpc/aws, or that after \
             a registry's HOST/",
        ),
        "sourceCredentials[].host" => {
            pattern(300, r"[^/@\s]+", "must be HOST or HOST:PORT, with no scheme, user or path")
        }
        "path" => vec![
            bound("maxLength", MAX_PATH_LENGTH),
            relative(),
            rule(stays_inside("self"), "must not leave the source through .."),
        ],
        "varFiles" | "backend.configFiles" | "filesFrom" => vec![bound("maxItems", MAX_PATHS)],
        "varFiles[]" | "backend.configFiles[]" => {
            vec![bound("maxLength", MAX_PATH_LENGTH), relative(), not_empty()]
        }
        "filesFrom[].path" => vec![bound("maxLength", MAX_PATH_LENGTH), relative()],
        "profiles" => vec![bound("maxProperties", MAX_PATHS)],
        "workspace" => vec![
            bound("maxLength", MAX_PATH_LENGTH),
            rule(
                matches("[-A-Za-z0-9_.~$&+=:@]+") + " && self != '.' && self != '..'",
                "must be a name of ASCII letters, digits and the signs -_.~$&+=:@",
            ),
        ],
        "interval" | "backend.s3.assumeRole.duration" => duration(),
        "backend.s3.key" | "backend.s3.workspaceKeyPrefix" => vec![rule(
            "!self.startsWith('/') && !self.endsWith('/')",
            "must not start or end with a slash",
        )],
        "backend.migrateFrom" => vec![rule(
            "self.startsWith('s3://') || self.startsWith('secret://')",
            "must be a location as status.state.location shows it, such as s3://BUCKET/KEY",
        )],
        "env[]" => vec![rule(
            "!has(self.valueFrom) || !has(self.value) || self.value == ''",
            "set value or valueFrom, not both",
        )],
        "env[].name" => variable().into_iter().chain([not_empty(), not_reserved()]).collect(),
        "envFrom[].prefix" => variable(),
        "requests[].replace" | "requests[].untaint" => {
            vec![rule("size(self) > 0", "must list the address of at least one resource")]
        }
        "provisioners" => provisioners(),
        "sourceHosts[]" => pattern(
            300,
            r"\*|(\*\.)?[^*/@,\s]+",
            "must be HOST, HOST:PORT, *.DOMAIN or *, with no scheme, user or path",
        ),
        "providers[]" => pattern(
            300,
            r"[^/,\s]+(/[^/,\s]+){0,2}",
            "must be one provider, as [[HOST/]NAMESPACE/]TYPE with * for any part",
        ),
        "targets[]"
        | "backend.unset[]"
        | "requests[].replace[]"
        | "requests[].untaint[]"
        | "requests[].forceUnlock"
        | "requests[].restore"
        | "varsFrom[].keys[].from"
        | "varsFrom[].keys[].to" => vec![not_empty()],
        // It may have placeholders.
        _ if path.starts_with("workspaces[].pullRequestCredentials") => Vec::new(),
        "dependsOn[].name" | "outputs.secretName" | "outputs.configMapName" => object_name(),
        _ if path.ends_with("Ref.name") || path.ends_with(".serviceAccountName") => object_name(),
        _ if path.ends_with(".namespace") => {
            pattern(63, LABEL, "must be the name of a namespace: lower-case letters, digits and -")
        }
        _ if path.ends_with("KeyRef.key") || path.ends_with(".roleArn") => vec![not_empty()],
        _ => Vec::new(),
    }
}

/// Adds the rules that compare two fields of a Workspace's `spec`.
pub fn constrain_workspace(spec: &mut Value) {
    let inside = |path| stays_inside(&format!("(has(self.path) ? self.path : '') + '/' + {path}"));
    let lists = [
        ("varFiles", "has(self.varFiles)", inside("it")),
        ("backend.configFiles", "has(self.backend) && has(self.backend.configFiles)", inside("it")),
        ("filesFrom", "has(self.filesFrom)", format!("!has(it.path) || {}", inside("it.path"))),
    ];
    for (list, is_set, holds) in lists {
        Check::Rule(json!({
            "rule": format!("!({is_set}) || self.{list}.all(it, {holds})"),
            "message": "a path, taken from the root module, must not leave the source through ..",
            "fieldPath": format!(".{list}"),
        }))
        .add_to(spec);
    }
}

enum Check {
    /// An entry of `x-kubernetes-validations`.
    Rule(Value),
    /// A keyword of OpenAPI, and its value.
    Keyword(&'static str, Value),
}

impl Check {
    fn add_to(self, schema: &mut Value) {
        match self {
            Self::Keyword(name, value) => schema[name] = value,
            Self::Rule(mut rule) => {
                // The API server does not show the text that it refuses.
                if schema["maxLength"].is_number() {
                    let quoted = format!(r#"'"' + self + '": ' + {}"#, rule["message"]);
                    rule["messageExpression"] = quoted.into();
                }
                match &mut schema["x-kubernetes-validations"] {
                    Value::Array(rules) => rules.push(rule),
                    none => *none = json!([rule]),
                }
            }
        }
    }
}

/// Takes the place of a union's `oneOf`, whose refusal names no field and keeps all rules from
/// running.
fn exactly_one(schema: &mut Value) -> Option<Check> {
    let choices = schema.as_object_mut()?.remove("oneOf")?;
    let names = choices.as_array()?.iter().filter_map(|choice| choice["required"][0].as_str());
    let (names, tests): (Vec<_>, Vec<_>) = names.map(|it| (it, format!("has(self.{it})"))).unzip();
    let (last, others) = names.split_last()?;
    Some(rule(
        format!("[{}].exists_one(it, it)", tests.join(", ")),
        &format!("set exactly one of {} and {last}", others.join(", ")),
    ))
}

fn object_name() -> Vec<Check> {
    let message = "must be the name of an object: lower-case letters, digits, - and .";
    pattern(253, &format!(r"{LABEL}(\.{LABEL})*"), message)
}

fn duration() -> Vec<Check> {
    // CEL can measure only what Go would call a duration, which has no days and no spaces.
    let is_measurable = matches(r"([0-9]{1,5}(\.[0-9]+)?(ns|us|ms|s|m|h))+");
    let is_duration = matches(&format!(r"\s*([0-9]+(\.[0-9]+)?\s*({UNITS})\s*)+"));
    let is_long =
        format!("{is_measurable} ? duration(self) >= duration('1s') : self.matches('[1-9]')");
    let message = "must be a duration of a second or more, such as 30s, 10m or 1h30m";
    vec![bound("maxLength", 64), rule(format!("{is_duration} && ({is_long})"), message)]
}

/// The name of an environment variable, or the start of one.
fn variable() -> Vec<Check> {
    vec![
        bound("maxLength", 253),
        rule("!self.contains('=')", "must not contain ="),
        rule("!self.startsWith('LD_')", "LD_* is refused: it would choose the programs that run"),
        rule("!self.startsWith('TF_CLI_')", "TF_CLI_* is refused: Furrow runs no command line"),
        rule(
            "!self.startsWith('AWS_CONTAINER_')",
            "AWS_CONTAINER_* is refused: give an identity in spec.credentials",
        ),
    ]
}

fn not_reserved() -> Check {
    rule(
        "!(self in ['PATH', 'AWS_WEB_IDENTITY_TOKEN_FILE'])",
        "PATH and AWS_WEB_IDENTITY_TOKEN_FILE are refused: they are the operator's",
    )
}

/// CEL cannot see a field that has two types, but each of these keywords applies to one type only.
/// No text matches the pattern, which the refusal quotes.
fn provisioners() -> Vec<Check> {
    let names = json!({"type": "string", "enum": ["local-exec", "remote-exec", "file"]});
    vec![
        Check::Keyword("items", names),
        Check::Keyword("pattern", "$true, false, or a list in square brackets".into()),
    ]
}

fn files() -> Vec<Check> {
    // Most paths are spared the long pattern, which would soon spend a request's budget.
    let inside = format!("!path.contains('..') || {}", stays_inside("path"));
    vec![
        bound("maxProperties", MAX_FILES),
        rule(
            "self.all(path, path != '' && !path.startsWith('/') && !path.endsWith('/'))",
            "each key must be the relative path of a file, such as main.tf or modules/vpc/main.tf",
        ),
        rule(format!("self.all(path, {inside})"), "a file must not leave the source through .."),
    ]
}

fn relative() -> Check {
    rule("!self.startsWith('/')", "must be a relative path, without the first /")
}

/// CEL cannot count along a path, so this follows it a few folders down and leaves a deeper one
/// to the operator.
fn stays_inside(path: &str) -> String {
    let (here, up, down) = (r"\.?/", r"\.\./", r"(\.?[^/.]|\.\.[^/])[^/]*/");
    let round_trip =
        (0..4).fold(format!("({here})*"), |inner, _| format!("({here}|{down}{inner}{up})*"));
    format!("!({path} + '/').matches(r'^{round_trip}{up}')")
}

fn pattern(max_length: usize, pattern: &str, message: &str) -> Vec<Check> {
    vec![bound("maxLength", max_length), rule(matches(pattern), message)]
}

fn matches(pattern: &str) -> String {
    format!("self.matches(r'^{pattern}$')")
}

fn not_empty() -> Check {
    rule("self != ''", "must not be empty")
}

fn bound(keyword: &'static str, most: usize) -> Check {
    Check::Keyword(keyword, most.into())
}

fn rule(rule: impl Into<String>, message: &str) -> Check {
    Check::Rule(json!({"rule": rule.into(), "message": message}))
}
