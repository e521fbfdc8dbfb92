//! Archives in S3, and in stores that resemble it.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use percent_encoding::percent_decode_str;
use url::Url;

use super::{download, parameter};
use crate::aws::{self, Keys, Options};
use crate::diag::Cause;
use crate::install::Session;
use crate::install::access::redacted;
use crate::install::error::{Error, Result};
use crate::install::http::{self, block_on};
use crate::install::tree::Limits;

#[derive(Debug, PartialEq, Eq)]
struct Object {
    bucket: String,
    key: String,
    region: String,
    /// `None` for AWS itself.
    endpoint: Option<String>,
}

impl Session {
    /// Fills the new folder `files`, and returns its hash.
    pub(super) fn download_s3(&self, url: &Url, files: &Path) -> Result<String> {
        self.hosts.check(url)?;
        let object = Object::at(url)
            .ok_or_else(|| Error::Refused("its URL names no bucket and key".into()))?;
        download::unpack(url, files, |to| {
            let timed = async {
                tokio::time::timeout(http::TIMEOUT, self.save_object(url, object, to)).await
            };
            block_on(timed).map_err(|elapsed| failed(url, elapsed))?
        })
    }

    async fn save_object(&self, url: &Url, object: Object, to: &Path) -> Result<()> {
        let keys = parameter(url, "aws_access_key_id").zip(parameter(url, "aws_access_key_secret"));
        let token = parameter(url, "aws_access_token");
        let mut options = Options {
            region: Some(object.region),
            keys: keys.map(|(access_key, secret_key)| Keys { access_key, secret_key, token }),
            profile: parameter(url, "aws_profile"),
            use_path_style: object.endpoint.is_some(),
            max_retries: Some(1),
            ..Options::default()
        };
        options.endpoints.s3 = object.endpoint;
        let clients =
            self.access.aws().clients(&options).await.map_err(|error| failed(url, error))?;
        let request = clients.s3().get_object().bucket(object.bucket).key(object.key);
        let reply = request.set_version_id(parameter(url, "version")).send().await;
        let mut reply = reply.map_err(|error| failed(url, error))?;

        let mut file = File::create(to).map_err(Error::at(to))?;
        let (announced, mut size) = (reply.content_length.unwrap_or(0).unsigned_abs(), 0);
        while let Some(chunk) = reply.body.try_next().await.map_err(|error| failed(url, error))? {
            size += chunk.len() as u64;
            Limits::MODULE.check(announced.max(size), 0)?;
            file.write_all(&chunk).map_err(Error::at(to))?;
        }
        Ok(())
    }
}

impl Object {
    /// AWS has `[BUCKET.]s3[{.,-}REGION].amazonaws.com`. Elsewhere the bucket is in the path.
    fn at(url: &Url) -> Option<Self> {
        let host = url.host_str()?;
        let path = percent_decode_str(url.path().trim_start_matches('/')).decode_utf8().ok()?;
        let aws = host.strip_suffix(".amazonaws.com").or(host.strip_suffix(".amazonaws.com.cn"));
        let labels: Vec<&str> = aws.unwrap_or_default().split('.').collect();
        let service = labels.iter().rposition(|label| *label == "s3" || label.starts_with("s3-"));
        let (bucket, key) = match service {
            Some(at @ 1..) => (labels[..at].join("."), &*path),
            _ => path.split_once('/').map(|(bucket, key)| (bucket.to_owned(), key))?,
        };
        let in_host = service.and(labels.last()).filter(|last| **last != "s3");
        let in_host = in_host.map(|last| last.trim_start_matches("s3-").to_owned());
        Some(Self {
            bucket,
            key: key.to_owned(),
            region: parameter(url, "region").or(in_host).unwrap_or_else(|| "us-east-1".into()),
            endpoint: service.is_none().then(|| url.origin().ascii_serialization()),
        })
    }
}

fn failed(url: &Url, error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Network { url: redacted(url), cause: Cause::new(aws::describe(&error), error) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_location_is_understood() {
        for (url, region, endpoint) in [
            ("https://s3.amazonaws.com/my.b/a/m%20n.zip", "us-east-1", None),
            ("https://s3-eu-west-1.amazonaws.com/my.b/a/m%20n.zip", "eu-west-1", None),
            ("https://s3.eu-west-1.amazonaws.com/my.b/a/m%20n.zip", "eu-west-1", None),
            ("https://my.b.s3.amazonaws.com/a/m%20n.zip", "us-east-1", None),
            ("https://my.b.s3-eu-west-1.amazonaws.com/a/m%20n.zip", "eu-west-1", None),
            ("https://my.b.s3.cn-north-1.amazonaws.com.cn/a/m%20n.zip", "cn-north-1", None),
            (
                "http://store.test:9000/my.b/a/m%20n.zip?region=r",
                "r",
                Some("http://store.test:9000"),
            ),
        ] {
            let (bucket, key, region) = ("my.b".into(), "a/m n.zip".into(), region.into());
            let expected = Object { bucket, key, region, endpoint: endpoint.map(Into::into) };
            assert_eq!(Object::at(&url.parse().unwrap()), Some(expected), "{url}");
        }
        assert_eq!(Object::at(&"https://s3.amazonaws.com/m.zip".parse().unwrap()), None);
    }
}
