//! A Git repository that a [`Site`] serves.

use std::fs;
use std::path::PathBuf;

use super::{Args, Site, command, run};

/// What Git itself holds of a file that is kept in Git LFS.
pub const LFS_POINTER: &str = "version https://git-lfs.github.com/spec/v1\n\
    oid sha256:0000000000000000000000000000000000000000000000000000000000000000\nsize 12345\n";

/// Its branch is `main`. Whatever is committed in `dir` can be fetched from `url` at once.
pub struct Repository {
    pub dir: PathBuf,
    pub url: String,
}

impl Repository {
    pub fn new(site: &Site, name: &str) -> Self {
        let this =
            Self { dir: site.repositories().join(name), url: site.url(&format!("/git/{name}")) };
        fs::create_dir_all(&this.dir).unwrap();
        this.git("init -b main");
        this
    }

    #[track_caller]
    pub fn git(&self, args: impl Args) -> String {
        let mut git = command("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@acme.test"]);
        run(git.args(args.words()).current_dir(&self.dir)).text().trim().to_owned()
    }

    /// Writes this many megabytes that do not compress, in files of 50 kB, and returns their size.
    pub fn add_noise(&self, megabytes: u64) -> u64 {
        for n in 0..megabytes * 20 {
            let (folder, mut noise) =
                (self.dir.join(format!("assets/{}", n / 20)), vec![0; 50_000]);
            rand::fill(&mut noise[..]);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join(format!("{n}.bin")), noise).unwrap();
        }
        megabytes * 1_000_000
    }

    /// Writes `files`, commits them with whatever else has changed, and returns the commit's id.
    #[track_caller]
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        for (name, text) in files {
            let path = self.dir.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        self.git("add --all");
        self.git("commit -m Edit");
        self.git("rev-parse HEAD")
    }
}
