//! Files, folders, standard input and arguments.

use std::path::{Path, PathBuf};

use spanloom::files::{Charset, Input, at_path};
use spanloom::{Result, bad_input};

/// Where records come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file, or every file in a folder.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// One record, given as it is.
    Text(String),
}

/// The files below a folder in the order of their names, hidden ones aside.
fn list(path: &Path, depth: usize, files: &mut Vec<Source>) -> Result<()> {
    let failed = |error: std::io::Error| at_path(path)(error.into());
    if !path.metadata().map_err(failed)?.is_dir() {
        files.push(Source::Path(path.into()));
        return Ok(());
    }
    if depth > 32 {
        return Err(bad_input!(
            "{}: folders are nested more than 32 deep; look for a link to a parent",
            path.display()
        ));
    }
    let mut names = path
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, _>>())
        .map_err(failed)?;
    names.retain(|name| {
        ![".", "_committed", "_started", "_temporary"].iter().any(|start| name.to_string_lossy().starts_with(start))
            && !["_SUCCESS", "_metadata", "_common_metadata", "__MACOSX", "Thumbs.db", "desktop.ini"]
                .iter()
                .any(|litter| name == litter)
    });
    names.sort();
    names.iter().try_for_each(|name| list(&path.join(name), depth + 1, files))
}

/// Puts the files of each folder in its place.
pub fn expand(sources: Vec<Source>) -> Result<Vec<Source>> {
    let mut all = Vec::new();
    for source in sources {
        let before = all.len();
        match source {
            Source::Path(path) if list(&path, 0, &mut all).map(|()| all.len() == before)? => {
                return Err(bad_input!("{}: the folder has no files", path.display()));
            }
            Source::Path(_) => {}
            other => all.push(other),
        }
    }
    Ok(all)
}

impl Source {
    /// Opens it as a stream of text.
    pub fn open(self, charset: Option<Charset>) -> Result<Input> {
        match self {
            Self::Path(path) => Input::open(&path, charset),
            Self::Stdin => Input::new("standard input".into(), Box::new(std::io::stdin()), charset),
            Self::Text(text) => Input::new("the argument".into(), Box::new(std::io::Cursor::new(text)), None),
        }
    }
}
