//! Reading from something that may keep us waiting: a pipe or a terminal.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::cancel;

/// A reader that goes on after a harmless signal, stops on Ctrl-C, and takes the first end of its input as final.
///
/// A terminal reports an end once for each Ctrl-D, so asking it again would wait for a second one.
pub(super) struct Patient<R> {
    source: R,
    has_ended: bool,
}

impl<R> Patient<R> {
    pub fn new(source: R) -> Self {
        Self { source, has_ended: false }
    }
}

impl<R: Read> Read for Patient<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.has_ended && !buffer.is_empty() {
            match self.source.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => cancel::check(),
                Ok(0) => self.has_ended = true,
                result => return result,
            }
        }
        Ok(0)
    }
}

/// A pipe or a terminal that reports an interruption whenever it has been silent for a while.
///
/// A blocking read would miss a signal that came just before it, or that went to another thread.
pub(super) struct Polled(pub File);

impl Read for Polled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // Other systems cannot poll a terminal, or a named pipe that has no writer yet.
        #[cfg(target_os = "linux")]
        {
            use rustix::event::{PollFd, PollFlags, Timespec, poll};
            let patience = Timespec::try_from(cancel::INTERVAL).map_err(io::Error::other)?;
            if poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&patience))? == 0 {
                return Err(io::ErrorKind::Interrupted.into());
            }
        }
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(io::ErrorKind::Interrupted.into()),
            result => result,
        }
    }
}

/// Opens a file. On Linux this does not wait for a named pipe's writer, since that wait could not be stopped.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(target_os = "linux")]
    {
        use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
        if path.metadata()?.file_type().is_fifo() {
            options.custom_flags(rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
        }
    }
    options.read(true).open(path)
}
