//! A model's files in a folder: reading them, and replacing those of an earlier save.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path};

use super::Source;
use crate::config::chat_templates::{DEFAULT_FILE, NAMED_FOLDER, is_named_file};
use crate::files::{AtomicFile, Content, at_path};
use crate::{Result, bad_input};

/// Files that a loader prefers to `tokenizer.json` and `tokenizer_config.json`, or adds to them.
const OVERRULING: [&str; 3] = ["special_tokens_map.json", "added_tokens.json", DEFAULT_FILE];

/// The files of a model in this folder.
pub(crate) struct Folder<'a>(pub &'a Path);

impl Source for Folder<'_> {
    fn open(&mut self, name: &str) -> Result<Option<Content>> {
        let path = self.0.join(name);
        path.is_file().then(|| Content::open(&path)).transpose()
    }

    fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        names_in(&self.0.join(folder))
    }
}

/// The names of the files in a folder, which need not exist.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let mut names = Vec::new();
    for entry in located(folder, fs::read_dir(folder))? {
        let entry = located(folder, entry)?;
        if entry.path().is_file()
            && let Ok(name) = entry.file_name().into_string()
        {
            names.push(name);
        }
    }
    Ok(names)
}

/// Names `path` in the error of an operation on it.
fn located<T>(path: &Path, result: io::Result<T>) -> Result<T> {
    result.map_err(|error| at_path(path)(error.into()))
}

/// Writes a model's files into a folder, and removes what an earlier save left there that would overrule them.
///
/// With a `prefix`, each name starts with it and a hyphen. `further_stale` names more files to remove unless they are
/// among `files`. The model's own files, such as `config.json` and its weights, are never touched.
pub(crate) fn write_folder(
    folder: &Path,
    prefix: Option<&str>,
    files: &BTreeMap<String, String>,
    further_stale: &[&str],
) -> Result<()> {
    let prefix = prefix.map(|prefix| format!("{prefix}-")).unwrap_or_default();
    let path_of = |name: &str| folder.join(format!("{prefix}{name}"));

    // Nothing is replaced until every file is on the disk, so that a full disk does not leave a mix of two saves.
    let mut drafts = Vec::new();
    for (name, text) in files {
        if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(bad_input!("{name:?} is not the name of a file inside the model's folder; rename it"));
        }
        let path = path_of(name);
        let parent = path.parent().unwrap_or(folder);
        located(parent, fs::create_dir_all(parent))?;
        let mut draft = AtomicFile::create(&path)?;
        draft.write_all(text.as_bytes())?;
        draft.sync()?;
        drafts.push(draft);
    }
    for draft in drafts {
        draft.finish()?;
    }

    let mut stale: Vec<String> = OVERRULING.iter().chain(further_stale).map(|&name| name.into()).collect();
    for name in names_in(&path_of(NAMED_FOLDER))? {
        if is_named_file(&name) {
            stale.push(format!("{NAMED_FOLDER}{name}"));
        }
    }
    for name in stale {
        let path = path_of(&name);
        if !files.contains_key(&name) && path.is_file() {
            located(&path, fs::remove_file(&path))?;
        }
    }
    Ok(())
}
