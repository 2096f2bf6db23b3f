//! One job's use of Spark: an application that starts when it is first needed.

use std::sync::{Arc, Mutex};

use siltline_change::Cancel;
use siltline_change::parallel::lock;
use siltline_project::{Project, SparkSettings};
use siltline_table::Storage;

use crate::application::Application;
use crate::installation::Installation;
use crate::protocol::{Answer, Outcome, Question, Task};
use crate::{Result, SparkError, properties};

/// How Hadoop, which does Spark's I/O, reaches a project's object storage.
pub trait Hadoop: Send + Sync {
    /// Properties such as `fs.s3a.endpoint`. They may hold secrets.
    fn settings(&self) -> Result<Vec<(String, String)>>;

    /// One of Siltline's URLs, as Hadoop spells it.
    fn url(&self, url: &str) -> Result<String>;
}

enum State {
    Stopped,
    Running(Box<Application>),
    /// A start that failed is not tried again for each of the job's objects.
    Unstartable(String),
}

/// Runs tasks one after another. Dropping it stops the application.
pub struct Spark {
    pub(crate) project: Arc<Project>,
    hadoop: Box<dyn Hadoop>,
    state: Mutex<State>,
}

impl Spark {
    pub fn new(project: Arc<Project>, hadoop: Box<dyn Hadoop>) -> Self {
        Self { project, hadoop, state: Mutex::new(State::Stopped) }
    }

    /// Checks the settings, and that Spark and Java are there. Starts nothing.
    pub fn check(&self) -> Result<()> {
        self.installed().map(drop)
    }

    fn installed(&self) -> Result<(&SparkSettings, Installation)> {
        let settings = self.project.spark().map_err(|error| SparkError::Definition(error.to_string()))?;
        properties::check(settings)?;
        Ok((settings, Installation::find(settings, &self.project.environment)?))
    }

    /// Where Spark finds `path`. Hadoop does not percent-decode it.
    pub(crate) fn url_of(&self, storage: &Storage, path: &str) -> Result<String> {
        let url = storage.url_of(path);
        if storage.local_path(path).is_some() { Ok(format!("file://{url}")) } else { self.hadoop.url(&url) }
    }

    fn start(&self, cancel: &Cancel) -> Result<Application> {
        let (settings, installation) = self.installed()?;
        let timezone = self.project.settings.timezone;
        let properties = properties::render(settings, timezone, &installation.defaults()?, &self.hadoop.settings()?);
        Application::start(&self.project, &installation, &properties, cancel)
    }

    /// If the application dies or is cancelled, it has stopped when this returns. The next task starts another.
    pub(crate) fn run(
        &self,
        task: &Task<'_>,
        cancel: &Cancel,
        answer: &mut dyn FnMut(Question) -> Answer,
    ) -> Result<Outcome> {
        let mut state = lock(&self.state);
        if cancel.is_cancelled() {
            return Err(SparkError::Cancelled);
        }
        let running = match std::mem::replace(&mut *state, State::Stopped) {
            State::Running(application) if !application.has_ended() => Ok(application),
            State::Unstartable(reason) => Err(SparkError::Application(reason)),
            State::Running(_) | State::Stopped => self.start(cancel).map(Box::new),
        };
        let mut application = running.inspect_err(|error| {
            if let SparkError::Application(reason) = error {
                *state = State::Unstartable(reason.clone());
            }
        })?;
        let outcome = application.run(task, cancel, answer)?;
        *state = State::Running(application);
        Ok(outcome)
    }
}
