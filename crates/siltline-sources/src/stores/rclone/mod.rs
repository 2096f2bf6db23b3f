//! FTP, FTPS, SFTP, Google Drive, Box and OneDrive, through the rclone program.

mod daemon;
mod fault;
mod remote;
mod session;
mod tokens;

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::io::{self, Read};
use std::sync::Arc;

use chrono::{DateTime, Utc};
use reqwest::blocking::Response;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use siltline_change::{Context, SourceError, parallel};
use siltline_project::Project;

use super::{Entry, FileInfo, FileReader, FileStore, FolderFilter, Listing, Patience, RangedFile, join, read_error};
use daemon::Program;
use fault::Fault;
use remote::Remote;
use session::{Connection, Session};

/// A link that leads back to a parent looks like an endless row of folders, until the server gives
/// up at about 40.
const MAX_DEPTH: usize = 30;

pub(super) struct RcloneStore {
    session: Arc<Session>,
    /// How many folders are listed at once.
    connections: usize,
    context: Context,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Item {
    name: String,
    /// Negative for a Google Sheet, whose size is only known once it has been exported.
    size: i64,
    mod_time: String,
    is_dir: bool,
    #[serde(default)]
    hashes: BTreeMap<String, String>,
}

impl Item {
    fn into_file(self, path: String) -> FileInfo {
        FileInfo {
            path,
            // Not 0, which would have the file skipped as empty.
            size: u64::try_from(self.size).unwrap_or(1),
            modified: self.mod_time.parse::<DateTime<Utc>>().unwrap_or_default(),
            etag: self.hashes.into_values().find(|hash| !hash.is_empty()),
        }
    }
}

impl fmt::Debug for RcloneStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.session.remote.name)
    }
}

impl RcloneStore {
    /// Checks the settings. rclone is started by the first request.
    pub fn new(
        project: &Project,
        address: &siltline_project::Connection,
        patience: Patience,
        connections: usize,
        context: &Context,
    ) -> Result<Self, String> {
        let remote = Remote::new(address, &project.directory)?;
        let program = Program::find(&project.environment)?;
        let tokens = project.state_directory().join("tokens");
        let session = Session::new(remote, program, tokens, patience, context.cancel.clone());
        Ok(Self { session: Arc::new(session), connections: connections.max(1), context: context.clone() })
    }

    fn call<T: DeserializeOwned>(&self, method: &str, path: &str) -> Result<Option<T>, SourceError> {
        let session = &self.session;
        // The cloud services send a hash with each name; a server would have to compute it.
        let options = json!({"noMimeType": true, "showHash": !session.remote.service.is_file_server()});
        let remote = join(&session.remote.folder, path.trim_matches('/'));
        let input = json!({"fs": session.root(), "remote": remote, "opt": options});
        session.request(&self.describe(path), |connection| connection.daemon.call(method, &input))
    }

    fn list_one(&self, folder: &str) -> Result<Option<Vec<Item>>, SourceError> {
        #[derive(Deserialize)]
        struct Answer {
            list: Vec<Item>,
        }
        let Some(Answer { list }) = self.call("operations/list", folder)? else { return Ok(None) };
        let mut names = HashSet::new();
        if let Some(twin) = list.iter().find(|item| !names.insert(&item.name)) {
            let place = self.describe(&join(folder, &twin.name));
            return Err(SourceError::Input(format!("two files or folders are both called {place}; rename one")));
        }
        Ok(Some(list))
    }
}

impl FileStore for RcloneStore {
    fn describe(&self, path: &str) -> String {
        let name = &self.session.remote.name;
        if name.ends_with("://") { format!("{name}{path}") } else { join(name, path) }
    }

    fn list(&self, folder: &str, enter: FolderFilter<'_>) -> Result<Listing, SourceError> {
        let mut listing = Listing::default();
        let mut level = vec![folder.to_owned()];
        for depth in 0..MAX_DEPTH {
            let folders = std::mem::take(&mut level);
            let contents = parallel::map(&folders, self.connections, |folder| self.list_one(folder))?;
            for (folder, items) in folders.iter().zip(contents) {
                // FTP has one answer for a folder that is missing and one that is forbidden.
                if items.is_none() && depth > 0 {
                    listing.warnings.push(format!("skipped {}, which cannot be listed", self.describe(folder)));
                }
                for item in items.into_iter().flatten() {
                    let path = join(folder, &item.name);
                    if !item.is_dir {
                        listing.files.push(item.into_file(path));
                    } else if enter(&path) {
                        level.push(path);
                    }
                }
            }
            if level.is_empty() {
                return Ok(listing);
            }
        }
        Err(SourceError::Input(format!(
            "{} is more than {MAX_DEPTH} folders deep; if a link leads in a circle, remove it or, for SFTP, set the \
             option `skip_links`",
            self.describe(&level[0])
        )))
    }

    fn stat(&self, path: &str) -> Result<Option<Entry>, SourceError> {
        #[derive(Deserialize)]
        struct Answer {
            item: Option<Item>,
        }
        let item = self.call::<Answer>("operations/stat", path)?.and_then(|answer| answer.item);
        Ok(item.map(|item| if item.is_dir { Entry::Folder } else { Entry::File(item.into_file(path.to_owned())) }))
    }

    fn read(&self, file: &FileInfo) -> Result<FileReader, SourceError> {
        let mut download = Download {
            session: Arc::clone(&self.session),
            place: self.describe(&file.path),
            path: join(&self.session.remote.folder, &file.path),
            offset: 0,
            failures: 0,
            body: None,
        };
        download.body()?;
        Ok(Box::new(download))
    }

    fn open(&self, file: &FileInfo) -> Result<RangedFile, SourceError> {
        let spooled = RangedFile::spool(self.read(file)?, &self.context.scratch);
        spooled.map_err(|error| read_error(&self.describe(&file.path), error))
    }
}

/// Carries on from where it was if the connection breaks.
struct Download {
    session: Arc<Session>,
    place: String,
    path: String,
    offset: u64,
    /// Since the last byte that came.
    failures: u32,
    body: Option<(Response, Arc<Connection>)>,
}

impl Download {
    fn body(&mut self) -> Result<&mut Response, SourceError> {
        let body = match self.body.take() {
            Some(body) => body,
            None => {
                let request = |connection: &Arc<Connection>| {
                    let response = connection.daemon.download(self.session.root(), &self.path, self.offset)?;
                    Ok((response, Arc::clone(connection)))
                };
                self.session.request(&self.place, request)?.ok_or_else(|| Fault::Absent.explain(&self.place))?
            }
        };
        Ok(&mut self.body.insert(body).0)
    }

    fn read_on(&mut self, buffer: &mut [u8]) -> Result<usize, SourceError> {
        while !self.session.cancel.is_cancelled() {
            if let Ok(count) = self.body()?.read(buffer) {
                self.offset += count as u64;
                self.failures = 0;
                return Ok(count);
            }
            self.body = None;
            let fault = Fault::Passing(format!("the download broke off after {} bytes", self.offset));
            self.session.recover(fault, &mut self.failures).map_err(|fault| fault.explain(&self.place))?;
        }
        Err(SourceError::Cancelled)
    }
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.read_on(buffer).map_err(io::Error::other)
    }
}
