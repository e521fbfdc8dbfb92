//! The command line, as people and their scripts use it.

mod backends;
mod environment;
mod reading;
mod runs;
mod signals;
mod surgery;

use crate::support::Scratch;

/// Two resources, of which `text` updates the first, and an output.
const PAIR: &str = r#"
variable "text" { default = "one" }
resource "terraform_data" "a" { input = var.text }
resource "terraform_data" "b" {
  count      = 2
  depends_on = [terraform_data.a]
}
output "text" { value = terraform_data.a.output }
"#;

#[track_caller]
fn applied(hcl: &str) -> Scratch {
    let scratch = Scratch::with_main(hcl);
    scratch.furrow("init").ok();
    scratch.furrow("apply -auto-approve").ok();
    scratch
}

/// The addresses in the state, with spaces between them.
#[track_caller]
fn listed(scratch: &Scratch) -> String {
    scratch.furrow("state list").text().split_whitespace().collect::<Vec<_>>().join(" ")
}
