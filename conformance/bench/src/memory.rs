//! A process's memory, as Linux reports it.

use anyhow::{Context, Result};

/// `field` is `VmRSS` for the present size, or `VmHWM` for the peak.
pub(crate) fn megabytes(process_id: u32, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process_id}/status"));
    let status = status.context("memory is measured only on Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let size = line
        .context("the process has no memory")?
        .split_whitespace()
        .nth(1);
    Ok(size.unwrap_or_default().parse::<f64>()? * 1024.0 / 1e6)
}
