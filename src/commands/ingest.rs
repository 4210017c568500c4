use std::process::ExitCode;

use anyhow::Result;

use crate::backend::Backend;
use crate::render;
use crate::upload::Upload;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    upload: Upload,

    /// No more uploads follow for this shard, else for this variant, else for the build
    #[arg(long = "final", env = "GREENFLAG_FINAL")]
    is_final: bool,

    /// Only count the cases. Stores nothing, and needs no other flag
    #[arg(long, env = "GREENFLAG_DRY_RUN")]
    dry_run: bool,

    #[command(flatten)]
    backend: Backend,
}

impl Args {
    pub fn run(self, json: bool) -> Result<ExitCode> {
        let receipt = if self.dry_run {
            self.upload.count()?
        } else {
            self.upload.send(self.is_final, &self.backend)?.receipt
        };
        if receipt.reports.is_empty() {
            receipt.check()?;
        }
        render::print(json, &receipt, || render::receipt(&receipt))?;
        receipt.check()?;
        Ok(ExitCode::SUCCESS)
    }
}
