//! One HTTP request to a server on loopback, with exactly the headers that a test chooses.

use std::sync::LazyLock;

use http::HeaderMap;
use tokio::runtime::Runtime;

use super::DEADLINE;

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

/// `line` is a method and a URL. No redirect is followed.
#[track_caller]
pub fn request(line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    static CLIENT: LazyLock<(Runtime, reqwest::Client)> = LazyLock::new(|| {
        #[expect(deprecated, reason = "ring is the one provider that is compiled in")]
        rustls::crypto::ring::default_provider().install_default().ok();
        let client = reqwest::Client::builder().no_proxy().timeout(DEADLINE);
        (
            Runtime::new().unwrap(),
            client.redirect(reqwest::redirect::Policy::none()).build().unwrap(),
        )
    });
    let ((runtime, client), (method, url)) = (&*CLIENT, line.split_once(' ').unwrap());
    let request = client.request(method.parse().unwrap(), url).body(body.to_owned());
    let request = headers.iter().fold(request, |it, (name, value)| it.header(*name, *value));
    let reply = runtime.block_on(async {
        let reply = request.send().await?;
        let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
        reqwest::Result::Ok(Reply { status, headers, body: reply.text().await? })
    });
    reply.unwrap_or_else(|error| panic!("{line}: {error:?}"))
}
