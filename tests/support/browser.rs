//! Headless Chromium, driven over WebDriver. It can reach nothing but 127.0.0.1.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{DEADLINE, Server, free_port, new_dir, request};

/// WebDriver's codes for keys.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    session: String,
    _driver: Server,
}

impl Browser {
    pub fn start() -> Self {
        let (home, port) = (new_dir("browser"), free_port());
        let mut command = Command::new(program("chromedriver"));
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", &home).stdin(Stdio::null());
        let mut driver = Server::start(command.arg(format!("--port={port}")));
        driver.wait_for_port(port);
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
            "--window-size=1280,900",
        ];
        // Chromium does not start as root with its sandbox.
        flags.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let profile = format!("--user-data-dir={}", home.join("profile").display());
        flags.push(&profile);
        let wanted = json!({
            "goog:chromeOptions": {"binary": program("chromium"), "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let created = browser.send("", &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        browser.session += &format!("/{}", created["sessionId"].as_str().unwrap());
        browser
    }

    #[track_caller]
    pub fn open(&self, url: &str) -> &Self {
        self.send("/url", &json!({"url": url})).unwrap();
        self
    }

    /// Runs the body of a function in the page.
    #[track_caller]
    pub fn script(&self, body: &str) -> Value {
        self.evaluate(body, &Value::Null).unwrap()
    }

    #[track_caller]
    pub fn address(&self) -> String {
        self.script("return location.href").as_str().unwrap().into()
    }

    /// The whole document as it is now, with what is hidden.
    #[track_caller]
    pub fn html(&self) -> String {
        self.script("return document.documentElement.outerHTML").as_str().unwrap().into()
    }

    /// The text of each element that `selector` matches and that is shown.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        self.try_texts(selector).unwrap()
    }

    /// Waits until an element that `selector` matches shows `text`.
    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) -> &Self {
        self.until(&format!("{text:?} in {selector}"), || {
            self.try_texts(selector)?
                .iter()
                .any(|it| it.contains(text))
                .then_some(())
                .ok_or(Value::Null)
        })
    }

    /// Clicks on the first element that `selector` matches, as soon as a person could.
    #[track_caller]
    pub fn click(&self, selector: &str) -> &Self {
        self.until(&format!("a click on {selector}"), || self.on(selector, "click", &json!({})))
    }

    /// Types into the first element that `selector` matches.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) -> &Self {
        self.until(&format!("typing in {selector}"), || {
            self.on(selector, "value", &json!({"text": text}))
        })
    }

    /// Presses keys, wherever the focus is.
    #[track_caller]
    pub fn press(&self, keys: &str) -> &Self {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.send("/actions", &json!({"actions": [keyboard]})).unwrap();
        self
    }

    /// Acts as a screen of this size, whose `scheme` is `light` or `dark`.
    #[track_caller]
    pub fn emulate(&self, width: u32, height: u32, scheme: &str) -> &Self {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (name, params) in [("setDeviceMetricsOverride", screen), ("setEmulatedMedia", media)] {
            let call = json!({"cmd": format!("Emulation.{name}"), "params": params});
            self.send("/goog/cdp/execute", &call).unwrap();
        }
        self
    }

    /// The errors in the browser's console since the last call, such as breaches of a security policy.
    #[track_caller]
    pub fn errors(&self) -> Value {
        self.send("/se/log", &json!({"type": "browser"})).unwrap()
    }

    /// A step may fail while the page is loading or a part of it is being swapped.
    #[track_caller]
    fn until(&self, what: &str, step: impl Fn() -> Result<(), Value>) -> &Self {
        let start = Instant::now();
        while let Err(error) = step() {
            let page = || self.try_texts("body").unwrap_or_default().concat();
            assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}: {error}\n{}", page());
            thread::sleep(Duration::from_millis(200));
        }
        self
    }

    fn try_texts(&self, selector: &str) -> Result<Vec<String>, Value> {
        let body = "return [...document.querySelectorAll(arguments[0])]
            .filter(it => it.checkVisibility()).map(it => it.innerText ?? it.textContent)";
        Ok(serde_json::from_value(self.evaluate(body, &json!(selector))?).unwrap_or_default())
    }

    fn on(&self, selector: &str, command: &str, body: &Value) -> Result<(), Value> {
        let found = self.send("/element", &json!({"using": "css selector", "value": selector}))?;
        let id = found.as_object().and_then(|it| it.values().next()?.as_str()).unwrap_or_default();
        self.send(&format!("/element/{id}/{command}"), body).map(drop)
    }

    fn evaluate(&self, body: &str, argument: &Value) -> Result<Value, Value> {
        self.send("/execute/sync", &json!({"script": body, "args": [argument]}))
    }

    fn send(&self, path: &str, body: &Value) -> Result<Value, Value> {
        let reply = request(&format!("POST {}{path}", self.session), &[], &body.to_string());
        let mut value = serde_json::from_str::<Value>(&reply.body).unwrap()["value"].take();
        if reply.status == 200 { Ok(value) } else { Err(value["message"].take()) }
    }
}

fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("{name} is missing: run ./dev test, which installs it"))
}
