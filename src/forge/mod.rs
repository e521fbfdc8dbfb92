//! GitHub, GitLab and Gitea behind one trait.
