//! Keeps the engine's definitions in step with the files, and saves edits to them.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde_json::Value;
use siltline_jobs::project::edit::Draft;
use siltline_jobs::project::{Object, PROJECT_FILE, Project, SCHEMAS_FOLDER};

use crate::app::App;
use crate::lock;
use crate::problem::Result;

#[derive(Default)]
pub(crate) struct Definitions {
    seen: Mutex<Seen>,
    /// Edits through the server take turns.
    editing: Mutex<()>,
}

#[derive(Default)]
struct Seen {
    files: Vec<(PathBuf, Option<(SystemTime, u64)>)>,
    /// Why the files as they now are cannot be used.
    fault: Option<String>,
}

fn script_files(object: &Object) -> impl Iterator<Item = &String> {
    let incremental = object.incremental.as_ref().and_then(|incremental| incremental.script.as_ref());
    object.as_view().map(|view| &view.script).into_iter().chain(incremental).filter_map(|script| script.file.as_ref())
}

fn stamps(project: &Project) -> Vec<(PathBuf, Option<(SystemTime, u64)>)> {
    let scripts = project.objects().flat_map(script_files).map(String::as_str);
    let named = [PROJECT_FILE, ".env"].into_iter().chain(scripts).map(|file| project.directory.join(file));
    let schemas = std::fs::read_dir(project.directory.join(SCHEMAS_FOLDER)).into_iter().flatten().flatten();
    let stamp = |path: PathBuf| {
        let facts = std::fs::metadata(&path).and_then(|facts| Ok((facts.modified()?, facts.len())));
        (path, facts.ok())
    };
    named.chain(schemas.map(|entry| entry.path())).map(stamp).collect()
}

impl App {
    /// The definitions as they are on disk; while those have a fault, the last good ones.
    pub fn project(&self) -> Arc<Project> {
        let mut seen = lock(&self.definitions.seen);
        let files = stamps(&self.engine.project());
        // A fault may lie in a script file that the last good definitions do not name.
        if files != seen.files || seen.fault.is_some() {
            let fault = self.engine.reload().err().map(|error| self.engine.project().redact(&error.to_string()));
            let line =
                fault.as_ref().map(|fault| format!("the last good definitions stay in force, because of:\n{fault}"));
            self.log_once("definitions", line);
            *seen = Seen { files, fault };
        }
        self.engine.project()
    }

    pub fn definition_fault(&self) -> Option<String> {
        lock(&self.definitions.seen).fault.clone()
    }

    /// Changes `silt.toml`, or else the file of `schema`. Nothing is saved unless the whole project is sound.
    pub fn edit(&self, schema: Option<&str>, change: &dyn Fn(&mut Draft)) -> Result<Arc<Project>> {
        let _turn = lock(&self.definitions.editing);
        let mut draft = self.draft(schema)?;
        change(&mut draft);
        draft.save(self.engine.environment())?;
        // Two saves in a row may leave a file with the same time and size.
        lock(&self.definitions.seen).files.clear();
        self.tables_changed.ring();
        Ok(self.project())
    }

    pub fn patch_project_file(&self, path: &[&str], patch: &Value) -> Result<Arc<Project>> {
        self.edit(None, &|draft| draft.merge(path, patch))
    }

    pub fn draft(&self, schema: Option<&str>) -> Result<Draft> {
        let directory = &self.engine.project().directory;
        Ok(schema.map_or_else(|| Draft::of_project(directory), |schema| Draft::of_schema(directory, schema))?)
    }
}
