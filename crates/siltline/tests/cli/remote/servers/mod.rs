//! Throwaway buckets and file servers on loopback.

mod buckets;
mod file_servers;

use std::path::Path;

pub use buckets::{Azure, Bucket, Gcs, S3};
pub use file_servers::{Folder, Ftp, Sftp};

use crate::support::{Project, tool};

/// Somewhere that a source can read files from.
pub trait Place {
    /// The settings of a source for it.
    fn source(&self) -> String;

    /// Makes its content that of a local folder.
    fn publish(&self, folder: &Path);
}

/// A project whose source `files` has these settings.
pub fn project_reading(source: &str, schema: &str) -> Project {
    let mut project = Project::new(&format!("[sources.files]\n{source}\n"), schema);
    project.set_env("SILT_RCLONE", tool("rclone").display());
    project
}

/// An rclone that reads no configuration file.
fn rclone() -> std::process::Command {
    let mut command = std::process::Command::new(tool("rclone"));
    command.env_clear().env("RCLONE_CONFIG", "/dev/null").env("AWS_EC2_METADATA_DISABLED", "true");
    command
}
