//! Finding the machine's GPUs, with a worker that then keeps the driver loaded.

use std::sync::Mutex;
use std::thread;

use warpgrade_reference::gpu::Figures;

use super::Gpu;
use super::client::{PATIENCE, Worker, machine};
use super::protocol::{self, Request, Response};
use crate::model::evidence::Problem;
use crate::os::sandbox::Sandbox;
use crate::os::timings::{Activity, timed};

/// The GPUs of this machine.
#[derive(Debug, Default)]
pub struct Survey {
    /// Those that the driver sees.
    pub gpus: Vec<Gpu>,
    /// Its major CUDA release.
    pub(crate) release: u32,
    /// It has no context. While it keeps the driver open, every later worker starts ten times sooner.
    surveyor: Surveyor,
}

impl Survey {
    /// What the driver says of one of its GPUs.
    pub(crate) fn figures(&self, gpu: &Gpu) -> Result<Figures, Problem> {
        let worker = self.surveyor.0.as_ref().and_then(|it| it.lock().ok());
        let mut worker = worker.ok_or_else(|| machine("the driver is not loaded"))?;
        match worker.ask(&Request::Figures(gpu.clone()))? {
            Response::Figures(figures) => Ok(figures),
            _ => Err(machine("its worker answered out of turn")),
        }
    }
}

#[derive(Debug, Default)]
struct Surveyor(Option<Mutex<Worker>>);

impl Drop for Surveyor {
    fn drop(&mut self) {
        // The driver takes a while to close, and nobody needs to wait for that.
        if let Some(worker) = self.0.take() {
            let _ = thread::Builder::new().spawn(move || drop(worker));
        }
    }
}

/// Asks the driver for its GPUs, or says why it cannot be asked.
pub fn survey(sandbox: &Sandbox) -> Result<Survey, String> {
    Surveying::start(sandbox)?.finish()
}

/// A driver that has been loaded, and is looking for its GPUs.
#[derive(Debug)]
pub struct Surveying {
    worker: Worker,
    release: u32,
}

impl Surveying {
    /// Loads the driver, or says why it cannot be asked.
    pub fn start(sandbox: &Sandbox) -> Result<Self, String> {
        let worker = Worker::start(sandbox, false).map_err(|error| error.to_string())?;
        for request in [Request::Version, Request::Survey] {
            protocol::send(&worker.requests, &request).map_err(|error| error.to_string())?;
        }
        match Self::answer(&worker) {
            Some(Response::Version(version)) => Ok(Self {
                worker,
                release: version.unsigned_abs() / 1000,
            }),
            other => Err(Self::refusal(other)),
        }
    }

    /// The driver's major CUDA release.
    pub fn release(&self) -> u32 {
        self.release
    }

    /// Waits for the list.
    pub fn finish(self) -> Result<Survey, String> {
        match Self::answer(&self.worker) {
            Some(Response::Gpus(gpus)) => Ok(Survey {
                gpus,
                release: self.release,
                surveyor: Surveyor(Some(Mutex::new(self.worker))),
            }),
            other => Err(Self::refusal(other)),
        }
    }

    fn answer(worker: &Worker) -> Option<Response> {
        timed(Activity::GpuStart, || {
            worker.responses.recv_timeout(PATIENCE)
        })
        .ok()
    }

    fn refusal(answer: Option<Response>) -> String {
        match answer {
            Some(Response::Failed(problem)) => problem,
            _ => "the NVIDIA driver does not answer".into(),
        }
    }
}
