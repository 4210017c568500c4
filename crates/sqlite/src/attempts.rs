//! The count of unfinished batches. It is in a file for each service, since the batch's transaction
//! would roll it back. It must survive a crash of the process only, so it is never synced.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use greenflag_machine::{ServiceName, codec};
use greenflag_runtime::{Attempts, Error, Result};

fn make_path(directory: &Path, service: ServiceName) -> PathBuf {
    directory.join(format!("{service}.attempts"))
}

pub fn load(directory: &Path, service: ServiceName) -> Result<Attempts> {
    match fs::read(make_path(directory, service)) {
        // A power failure may leave the file empty.
        Ok(bytes) => Ok(codec::decode(&bytes).unwrap_or_default()),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Attempts::default()),
        Err(error) => Err(Error::backend(error)),
    }
}

/// Overwrites in place, since ext4 flushes a file that is truncated and rewritten.
pub fn store(directory: &Path, service: ServiceName, attempts: Attempts) -> Result<()> {
    let path = make_path(directory, service);
    let file = File::options().create(true).write(true).truncate(false).open(path);
    file.and_then(|file| file.write_all_at(&codec::encode(&attempts), 0)).map_err(Error::backend)
}
