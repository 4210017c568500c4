use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use greenflag_events::Topic;
use greenflag_runtime::{Client, Cursor, Error};

use crate::backend::Backend;

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_parser = super::one_of(Topic::ALL))]
    topic: Topic,

    /// Go on printing events as they come
    #[arg(long, short, env = "GREENFLAG_FOLLOW")]
    follow: bool,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self) -> Result<ExitCode> {
        let mut client =
            if self.follow { self.backend.connect()? } else { self.backend.connect_existing()? };
        match self.print(&mut *client) {
            // Whoever reads, such as `head`, has seen enough.
            Err(Error::Backend(cause))
                if cause
                    .downcast_ref::<io::Error>()
                    .is_some_and(|io| io.kind() == ErrorKind::BrokenPipe) => {}
            outcome => outcome?,
        }
        Ok(ExitCode::SUCCESS)
    }

    fn print(&self, client: &mut dyn Client) -> Result<(), Error> {
        let (mut out, mut cursor) = (BufWriter::new(io::stdout().lock()), Cursor::new());
        loop {
            client.catch_up()?;
            client.read(self.topic, &mut cursor, &mut |record| {
                out.write_all(record).and_then(|()| out.write_all(b"\n")).map_err(Error::backend)
            })?;
            out.flush().map_err(Error::backend)?;
            if !self.follow {
                return Ok(());
            }
            thread::sleep(POLL);
        }
    }
}
