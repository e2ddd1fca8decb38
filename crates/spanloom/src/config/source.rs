//! Where a model's files come from. The same rules of loading then apply to a folder, to the hub and to memory.

use std::collections::BTreeMap;
use std::io::Read;

use spanloom_core::spec::MAX_FILE_BYTES;

use crate::Result;
use crate::files::Content;

/// Reads as much of a file's start as it needs.
pub(crate) type HeadReader<'a> = dyn FnMut(&mut dyn Read) -> Result<()> + 'a;

/// The files of one model. Names have slashes between their parts on every system.
pub(crate) trait Source {
    /// A whole file, or `None` if the model has no such file.
    fn open(&mut self, name: &str) -> Result<Option<Content>>;

    /// The names of the files in a folder, whose own name is empty or ends in a slash. It need not exist.
    fn list(&mut self, folder: &str) -> Result<Vec<String>>;

    /// Lets `read` take the start of a file that may be far too large to fetch. Returns whether there is such a file.
    fn read_head(&mut self, name: &str, read: &mut HeadReader) -> Result<bool> {
        let Some(content) = self.open(name)? else { return Ok(false) };
        read(&mut content.into_reader())?;
        Ok(true)
    }

    /// The text of a file, or `None` if the model has no such file.
    fn text(&mut self, name: &str) -> Result<Option<String>> {
        self.open(name)?.map(|content| content.into_text(MAX_FILE_BYTES)).transpose()
    }
}

/// The texts of files by their names. Each can be read once. With none, it stands for a file that came alone.
#[derive(Default)]
pub(crate) struct InMemory(pub BTreeMap<String, String>);

impl Source for InMemory {
    fn open(&mut self, name: &str) -> Result<Option<Content>> {
        self.0.remove(name).map(|text| Content::of_bytes(name, text.into_bytes())).transpose()
    }

    fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        Ok(self.0.keys().filter_map(|path| path.strip_prefix(folder)).map(str::to_owned).collect())
    }
}

/// The files in a subfolder of another source.
#[cfg_attr(not(feature = "hub"), expect(dead_code))]
pub(crate) struct Within<'a> {
    pub source: &'a mut dyn Source,
    /// It is empty, or ends in a slash.
    pub folder: &'a str,
}

impl Source for Within<'_> {
    fn open(&mut self, name: &str) -> Result<Option<Content>> {
        self.source.open(&[self.folder, name].concat())
    }

    fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        self.source.list(&[self.folder, folder].concat())
    }

    fn read_head(&mut self, name: &str, read: &mut HeadReader) -> Result<bool> {
        self.source.read_head(&[self.folder, name].concat(), read)
    }
}
