//! Clients of the backend, whose calls block.

use std::sync::{Arc, Mutex, PoisonError};

use greenflag_runtime::{Client, Error, Result};

use greenflag_runtime::Connect;

const MOST_IDLE: usize = 8;

struct Shared {
    connect: Connect,
    idle: Mutex<Vec<Box<dyn Client + Send>>>,
}

pub struct Pool(Arc<Shared>);

impl Pool {
    pub fn new(connect: Connect) -> Self {
        Self(Arc::new(Shared { connect, idle: Mutex::default() }))
    }

    /// A client that has failed is not used again.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Client) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let shared = self.0.clone();
        let on_thread = move || {
            let idle = || shared.idle.lock().unwrap_or_else(PoisonError::into_inner);
            let found = idle().pop();
            let mut client = found.map_or_else(&*shared.connect, Ok)?;
            let outcome = work(&mut *client)?;
            if idle().len() < MOST_IDLE {
                idle().push(client);
            }
            Ok(outcome)
        };
        tokio::task::spawn_blocking(on_thread).await.map_err(Error::backend)?
    }
}
