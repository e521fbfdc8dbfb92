//! The probe as a running plugin.
//!
//! | `cue` | what happens |
//! | --- | --- |
//! | `invalid` | validation fails (also as a `region`) |
//! | `refuse` | as a `region`: configuring fails |
//! | `fail`, `partial` | the apply or read fails, having made nothing or the whole object |
//! | `lie` | the apply returns another `name` than it planned |
//! | `leak` | the apply returns the write-only `secret` |
//! | `defer` | reading and planning are put off, with nothing else in the reply |
//! | `crash` | the process panics |
//! | `wait:FILE` | the call lasts until FILE exists, or the provider is stopped |

use std::io::Write;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs, process};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Response, Uri};
use furrow::value::{Step, Type, Value, json, msgpack};
use http_body_util::{BodyExt, Full};

use super::proto::Proto;
use super::schema::{self, Shape};

static REGION: OnceLock<Value> = OnceLock::new();
static ASKED_FOR_SCHEMA: AtomicBool = AtomicBool::new(false);
static STOPPED: AtomicBool = AtomicBool::new(false);

#[tokio::main(flavor = "current_thread")]
pub async fn serve() -> ! {
    let dir = env::var_os("PLUGIN_UNIX_SOCKET_DIR").map_or_else(env::temp_dir, Into::into);
    let socket = dir.join(format!("probe{}", process::id()));
    let listener = tokio::net::UnixListener::bind(&socket).unwrap();
    note("Start");
    // The test harness has the standard output, so the script passes the real one as 3.
    fs::write("/dev/fd/3", format!("1|6|unix|{}|grpc|\n", socket.display())).unwrap();
    let handler = |uri: Uri, body: Bytes| async move {
        if uri.path().ends_with("/Shutdown") {
            fs::remove_file(socket).ok();
            process::exit(0);
        }
        let method = uri.path().strip_prefix("/tfplugin6.Provider/");
        match method {
            Some(method) => grpc(answer(method, Proto(body[5..].to_vec())).await),
            None => grpc(None),
        }
    };
    axum::serve(listener, axum::Router::new().fallback(handler)).await.unwrap();
    process::exit(1)
}

fn grpc(reply: Option<Proto>) -> Response<Body> {
    let status = if reply.is_some() { "0" } else { "12" };
    let trailers =
        HeaderMap::from_iter([("grpc-status".parse().unwrap(), status.parse().unwrap())]);
    let frame = reply.map(|it| [&[0][..], &(it.0.len() as u32).to_be_bytes(), &it.0].concat());
    let body = Full::new(Bytes::from(frame.unwrap_or_default()));
    let body = Body::new(body.with_trailers(std::future::ready(Some(Ok(trailers)))));
    Response::builder().header("content-type", "application/grpc").body(body).unwrap()
}

async fn answer(method: &str, request: Proto) -> Option<Proto> {
    note(method);
    let needs_schema_call = env::var_os("PROBE_NEEDS_SCHEMA_CALL").is_some();
    if method == "GetProviderSchema" {
        ASKED_FOR_SCHEMA.store(true, Ordering::Relaxed);
        return Some(schema::reply(!needs_schema_call));
    }
    if needs_schema_call && !ASKED_FOR_SCHEMA.load(Ordering::Relaxed) {
        crash("asked to work before being asked for the schema");
    }
    let (reply, thing) = (Proto::new(), schema::thing());
    Some(match method {
        "ValidateProviderConfig" => {
            match text(&value(&request, 1, &schema::provider()), "region") {
                "invalid" => reply.with(2, error("No such region", Some("region"))),
                _ => reply,
            }
        }
        "ConfigureProvider" => configure(&value(&request, 2, &schema::provider())),
        "ValidateResourceConfig" => {
            let config = value(&request, 2, &thing);
            let allowed = request.get(3).text(2) == "1" || config.get("secret")?.is_null();
            match text(&config, "cue") {
                "invalid" => reply.with(1, error("A bad cue", Some("cue"))),
                _ if !allowed => reply.with(1, error("Write-only is not allowed", Some("secret"))),
                _ => reply,
            }
        }
        "GetResourceIdentitySchemas" => {
            let id = Proto::new().with(1, "id").with(2, r#""string""#);
            let schema = Proto::new().with_number(1, 1).with(2, id);
            reply.with(1, Proto::new().with(1, "probe_thing").with(2, schema))
        }
        "UpgradeResourceIdentity" => {
            let renamed = request.get(3).text(1).replace("old_id", "id");
            reply.with(1, Proto::new().with(1, Proto::new().with(2, &*renamed)))
        }
        "ValidateDataResourceConfig" | "ValidateEphemeralResourceConfig" => reply,
        // The protocol allows JSON in place of msgpack.
        "UpgradeResourceState" => reply.with(1, Proto::new().with(2, request.get(3).get(1))),
        "ReadResource" if text(&value(&request, 2, &thing), "cue") == "defer" => deferral(4),
        "PlanResourceChange" if text(&value(&request, 4, &thing), "cue") == "defer" => deferral(6),
        "ReadResource" => {
            let identity = Proto::new().with(1, Proto::new().with(2, r#"{"id":"same"}"#));
            reply.with(1, request.get(2)).with(3, request.get(3)).with(5, identity)
        }
        "PlanResourceChange" => plan(&request, &thing),
        "ApplyResourceChange" => apply(&request, &thing).await,
        "ImportResourceState" => reply
            .with(1, Proto::new().with(1, "probe_thing").with(2, named(&request.text(2), &thing))),
        "MoveResourceState" => reply.with(1, named(&request.text(2), &thing)),
        "ReadDataSource" => describe_process(value(&request, 2, &schema::process())).await,
        "OpenEphemeralResource" => {
            let config = value(&request, 2, &schema::token());
            let token =
                config.with_entry("value", format!("{}-token", text(&config, "name")).into());
            let renew_at = Proto::new().with_number(1, 4_000_000_000);
            reply.with(2, renew_at).with(3, dynamic(&token, &schema::token().ty())).with(4, pid())
        }
        "RenewEphemeralResource" | "CloseEphemeralResource" if request.text(2) != pid() => {
            reply.with(1, error("This process did not open it", None))
        }
        "RenewEphemeralResource" => reply.with(3, pid()),
        "CloseEphemeralResource" => reply,
        "GetFunctions" => Proto::new().with(1, schema::reply(true).get(7)),
        "CallFunction" => shout(&request),
        "StopProvider" => {
            STOPPED.store(true, Ordering::Relaxed);
            reply
        }
        _ => return None,
    })
}

fn configure(config: &Value) -> Proto {
    if REGION.set(config.get("region").unwrap().clone()).is_err() {
        crash("configured twice");
    }
    match text(config, "region") {
        "refuse" => Proto::new().with(1, error("The credentials were refused", None)),
        _ => Proto::new(),
    }
}

fn plan(request: &Proto, thing: &Shape) -> Proto {
    let (prior, proposed) = (value(request, 2, thing), value(request, 3, thing));
    let mut planned =
        fill_ids(&proposed, &|id, _| id.is_null().then(|| Value::unknown(Type::String)));
    for write_only in [&["secret"][..], &["single", "pin"]] {
        let path: Vec<_> = write_only.iter().map(|name| Step::Attr((*name).into())).collect();
        planned = planned.with_part(&path, Value::null(Type::String)).unwrap_or(planned);
    }
    if prior.is_null() {
        planned = planned.with_entry("secret_length", Value::unknown(Type::Number));
    }
    let reply = Proto::new().with(1, dynamic(&planned, &thing.ty())).with(2, path("name"));
    let reply = reply.with(3, "planned");
    request.all(8).iter().fold(reply, |reply, identity| reply.with(7, identity))
}

async fn apply(request: &Proto, thing: &Shape) -> Proto {
    let (planned, config) = (value(request, 3, thing), value(request, 4, thing));
    let mut made = fill_ids(&planned, &|id, object| {
        let name = object.get("key").or(object.get("name")).and_then(Value::as_str);
        id.is_unknown().then(|| format!("id-{}", name.unwrap_or("thing")).into())
    });
    if made.get("secret_length").is_some_and(Value::is_unknown) {
        made = made.with_entry("secret_length", text(&config, "secret").len().into());
    }
    let failure = obey(text(&config, "cue")).await;
    let made = match text(&config, "cue") {
        "fail" => Value::null(thing.ty()),
        "lie" => made.with_entry("name", "another".into()),
        "leak" => made.with_entry("secret", text(&config, "secret").into()),
        _ => made,
    };
    let reply = Proto::new().with(1, dynamic(&made, &thing.ty())).with(2, request.get(5));
    failure.iter().fold(reply, |reply, failure| reply.with(3, failure))
}

async fn describe_process(config: Value) -> Proto {
    if let Some(failure) = obey(text(&config, "cue")).await {
        return Proto::new().with(2, failure);
    }
    let variables = env::vars().map(|(name, value)| (name, value.into()));
    let found = config
        .with_entry("pid", pid().into())
        .with_entry("region", REGION.get().cloned().unwrap_or_else(|| crash("not configured")))
        .with_entry("env", Value::map(Type::String, variables));
    Proto::new().with(1, dynamic(&found, &schema::process().ty()))
}

fn shout(request: &Proto) -> Proto {
    let word = |it: &Proto| msgpack::decode(&it.get(1).0, &Type::String).unwrap();
    let words: Vec<_> =
        request.all(2).iter().map(|it| word(it).as_str().unwrap().to_uppercase()).collect();
    match words.iter().position(String::is_empty) {
        Some(at) => {
            Proto::new().with(2, Proto::new().with(1, "is empty").with_number(2, at as u64))
        }
        None => Proto::new().with(1, dynamic(&words.join(" ").into(), &Type::String)),
    }
}

/// Returns the error that the cue asks for.
async fn obey(cue: &str) -> Option<Proto> {
    match cue.split_once(':').unwrap_or((cue, "")) {
        ("crash", _) => crash("on cue"),
        ("fail" | "partial", _) => Some(error("Failed on cue", None)),
        ("wait", file) => {
            note("Waiting");
            while !Path::new(file).exists() {
                if STOPPED.load(Ordering::Relaxed) {
                    return Some(error("Stopped half-way", None));
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            None
        }
        _ => None,
    }
}

/// `value` with the `id` of each object in it changed, where `change` has a new one.
fn fill_ids(value: &Value, change: &dyn Fn(&Value, &Value) -> Option<Value>) -> Value {
    let value = value.map_children(|_, child| fill_ids(child, change));
    let id = value.get("id").filter(|_| value.ty().as_object().is_some());
    id.and_then(|id| change(id, &value)).map_or(value.clone(), |id| value.with_entry("id", id))
}

fn named(name: &str, thing: &Shape) -> Proto {
    let object = serde_json::json!({"id": name, "name": name, "secret_length": 0,
        "list_block": [], "set_block": [], "map_block": {}, "group_block": {}});
    dynamic(&json::decode(&object.to_string(), &thing.ty()).unwrap(), &thing.ty())
}

fn value(request: &Proto, tag: u32, shape: &Shape) -> Value {
    msgpack::decode(&request.get(tag).get(1).0, &shape.ty()).unwrap()
}

fn dynamic(value: &Value, ty: &Type) -> Proto {
    Proto::new().with(1, msgpack::encode(value, ty).unwrap())
}

fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn path(attribute: &str) -> Proto {
    Proto::new().with(1, Proto::new().with(1, attribute))
}

fn error(summary: &str, attribute: Option<&str>) -> Proto {
    let error = Proto::new().with_number(1, 1).with(2, summary);
    attribute.iter().fold(error, |error, name| error.with(4, path(name)))
}

fn deferral(tag: u32) -> Proto {
    Proto::new().with(tag, Proto::new().with_number(1, 2))
}

fn pid() -> String {
    process::id().to_string()
}

fn crash(why: &str) -> ! {
    eprintln!("[DEBUG] a log line with a password\npanic: {why}");
    process::exit(2)
}

fn note(event: &str) {
    let journal = env::var_os("PROBE_JOURNAL").unwrap();
    let mut journal = fs::File::options().create(true).append(true).open(journal).unwrap();
    journal.write_all(format!("{} {event}\n", pid()).as_bytes()).unwrap();
}
