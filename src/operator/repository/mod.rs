//! Repositories: a Workspace for each root module, and a plan for each pull request.
//!
//! Each Repository has three loops, so that no plan and no forge holds up the way from a merge to its
//! apply.
//!
//! | file | job |
//! | --- | --- |
//! | `watch` | starts and stops the loops |
//! | `managed`, `status` | what the loops of one Repository share |
//! | `sync` | the first loop: from a new commit to Workspaces that run it |
//! | `source`, `members`, `workspaces` | its checkout; which Workspace each folder has; writing those |
//! | `trace` | asks the forge which commits came from pull requests |
//! | `pull_requests` | the second loop: plans the open pull requests, and posts the plans |
//! | `preview`, `speculative_plan` | all the plans of one pull request; one of those |
//! | `basis` | tells when those have to be made again |
//! | `comment`, `posting`, `posts` | the comment's text; writing it; the record of what was planned and posted |
//! | `results` | the third loop: says in the comment what came of a merge |

mod basis;
mod comment;
mod managed;
mod members;
mod posting;
mod posts;
mod preview;
mod pull_requests;
mod results;
mod source;
mod speculative_plan;
mod status;
mod sync;
mod trace;
mod watch;
mod workspaces;

pub use watch::run;
