//! The fleet's one Git repository: a root module for each Workspace, a shared module, and 40 MB more.

use serde_json::{Value, json};

use crate::check::NETWORK;
use crate::support::{Moto, Repository, Site};

/// What a root module has besides the network, its account's role and its own default tags.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain,
    OwnSession,
    SecondRegion,
    Lambda,
}

/// A root module, whose name is that of its Workspace.
#[derive(Clone)]
pub struct Root {
    pub team: usize,
    pub name: String,
    pub shape: Shape,
}

const LAMBDA: &str = r#"
data "archive_file" "code" {
  type        = "zip"
  source_dir  = "${path.module}/../../../lambdas/hello"
  output_path = "${path.module}/hello.zip"
}

resource "aws_iam_role" "lambda" {
  name = local.name
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_lambda_function" "hello" {
  function_name    = local.name
  role             = aws_iam_role.lambda.arn
  runtime          = "python3.12"
  handler          = "hello.handle"
  filename         = data.archive_file.code.output_path
  source_code_hash = data.archive_file.code.output_base64sha256
}
"#;

const SECOND_REGION: &str = r#"
resource "aws_vpc" "standby" {
  provider   = aws.standby
  cidr_block = "10.1.0.0/16"
}
"#;

impl Shape {
    /// The shapes of ten Workspaces in a row.
    pub const MIX: [Self; 10] = {
        let mut mix = [Self::Plain; 10];
        (mix[1], mix[4], mix[7]) = (Self::OwnSession, Self::SecondRegion, Self::Lambda);
        mix
    };
}

impl Root {
    pub fn path(&self) -> String {
        format!("live/team-{}/{}", self.team, self.name)
    }

    /// The value of its default tag `Root`, and the key of its state.
    pub fn label(&self) -> String {
        format!("team-{}-{}", self.team, self.name)
    }

    pub fn spec(&self, repository: &Repository, interval: &str) -> Value {
        json!({
            "source": {"git": {"url": repository.url, "ref": "main"}},
            "path": self.path(),
            "credentials": {"secretRef": {"name": "aws"}},
            "apply": "Auto",
            "interval": interval,
        })
    }

    fn hcl(&self) -> String {
        let session =
            if self.shape == Shape::OwnSession { "session_name = local.name" } else { "" };
        let provider = |first: &str| {
            format!(
                r#"provider "aws" {{
                  {first}
                  assume_role {{
                    role_arn = {role:?}
                    {session}
                  }}
                  default_tags {{ tags = {{ Root = local.name }} }}
                }}
                "#,
                role = role_of(self.team),
            )
        };
        let more = match self.shape {
            Shape::Plain | Shape::OwnSession => String::new(),
            Shape::SecondRegion => {
                provider("alias = \"standby\"\nregion = \"eu-west-1\"") + SECOND_REGION
            }
            Shape::Lambda => LAMBDA.into(),
        };
        format!(
            r#"{backend}{provider}{more}
            locals {{ name = {name:?} }}
            module "network" {{ source = "../../../modules/network" }}
            output "ids" {{ value = module.network.ids }}
            "#,
            backend = Moto::backend_block(&self.label()),
            provider = provider(""),
            name = self.label(),
        )
    }
}

pub fn role_of(team: usize) -> String {
    format!("arn:aws:iam::{}:role/deploy", 100_000_000_000 + team)
}

pub fn publish<'a>(roots: impl IntoIterator<Item = &'a Root>) -> Repository {
    let repository = Repository::new(&Site::plain(), "infra");
    repository.add_noise(40);
    let roots = Vec::from_iter(roots.into_iter().map(|it| (it.path() + "/main.tf", it.hcl())));
    let mut files = Vec::from_iter(roots.iter().map(|(name, hcl)| (name.as_str(), hcl.as_str())));
    files.push(("modules/network/main.tf", NETWORK));
    files.push(("lambdas/hello/hello.py", "def handle(event, context):\n    return event\n"));
    repository.commit(&files);
    repository
}
