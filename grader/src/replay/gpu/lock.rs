//! One team's kernels at a time on a GPU, across processes and users.

use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::Gpu;
use crate::os::files::FileError;
use crate::os::interrupt;
use crate::os::timings::{self, Activity};

/// How often a grader that waits for a GPU looks again.
pub const POLL: Duration = Duration::from_millis(2);

/// Holds a GPU until it is dropped or the process ends.
#[derive(Debug)]
pub struct Lock {
    _files: [Option<File>; 2],
    taken: Instant,
}

impl Drop for Lock {
    fn drop(&mut self) {
        timings::ended(Activity::GpuHeld, self.taken);
    }
}

impl Lock {
    /// Waits for the GPU, calling `waiting` while another grader has it.
    pub fn take(gpu: &Gpu, waiting: &dyn Fn()) -> Result<Self, FileError> {
        // Not `TMPDIR`, which differs from user to user.
        let node = device_node(Path::new("/"), gpu.uuid);
        Self::take_in(Path::new("/tmp"), node.as_deref(), gpu.uuid, waiting)
    }

    /// The GPU's device node is the same for everyone, even where Slurm or systemd gives each job
    /// its own `/tmp`. Release 0.1.0 locks only the file in `/tmp`. Either lock will do alone.
    fn take_in(
        tmp: &Path,
        node: Option<&Path>,
        uuid: u128,
        waiting: &dyn Fn(),
    ) -> Result<Self, FileError> {
        let path = tmp.join(format!("warpgrade-gpu-{uuid:032x}.lock"));
        // In a sticky folder, another user's file can be opened only without "create".
        let file = File::create_new(&path)
            .and_then(|file| {
                file.set_permissions(Permissions::from_mode(0o444))
                    .map(|()| file)
            })
            .or_else(|_| File::open(&path))
            .and_then(|file| hold(file, waiting));
        let node = node.and_then(|node| hold(File::open(node).ok()?, waiting).ok());
        let files = match file {
            _ if interrupt::requested() => Err(io::ErrorKind::Interrupted.into()),
            Err(error) if node.is_none() => Err(error),
            file => Ok([node, file.ok()]),
        };
        let files = files.map_err(FileError::on("lock", &path))?;
        Ok(Self {
            _files: files,
            taken: Instant::now(),
        })
    }
}

fn hold(file: File, waiting: &dyn Fn()) -> io::Result<File> {
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if interrupt::requested() => {
                return Err(io::ErrorKind::Interrupted.into());
            }
            Err(TryLockError::WouldBlock) => waiting(),
        }
        thread::sleep(POLL);
    }
}

/// `/dev/nvidiaN`, whose number is not CUDA's. Where the driver does not tell, as in some
/// containers, it is known only if there is just one.
fn device_node(root: &Path, uuid: u128) -> Option<PathBuf> {
    let list = |folder| {
        fs::read_dir(root.join(folder))
            .into_iter()
            .flatten()
            .flatten()
    };
    let described = list("proc/driver/nvidia/gpus").find_map(|card| {
        let text = fs::read_to_string(card.path().join("information")).ok()?;
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
        let digits = field("GPU UUID:")?.trim().strip_prefix("GPU-")?;
        let minor: u32 = field("Device Minor:")?.trim().parse().ok()?;
        (u128::from_str_radix(&digits.replace('-', ""), 16) == Ok(uuid))
            .then(|| root.join(format!("dev/nvidia{minor}")))
    });
    described.or_else(|| {
        let mut nodes = list("dev").filter(|node| {
            let name = node.file_name();
            let number = name.to_str().and_then(|name| name.strip_prefix("nvidia"));
            number.is_some_and(|number| number.parse::<u32>().is_ok())
        });
        let only = nodes.next()?.path();
        nodes.next().is_none().then_some(only)
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::os::files;

    #[test]
    fn a_grader_waits_for_one_with_another_tmp_and_for_one_of_0_1_0() {
        let [ours, theirs] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let node = tempfile::NamedTempFile::new().unwrap();
        let waits_for = |tmp: &Path, their_node, our_tmp: &Path| {
            let other = Cell::new(Some(Lock::take_in(tmp, their_node, 7, &|| ()).unwrap()));
            Lock::take_in(our_tmp, Some(node.path()), 7, &|| other.set(None)).unwrap();
            other.take().is_none()
        };
        assert!(waits_for(theirs.path(), Some(node.path()), ours.path()));
        assert!(waits_for(ours.path(), None, ours.path()));
        let unwritable = ours.path().join("absent");
        assert!(waits_for(theirs.path(), Some(node.path()), &unwritable));
        assert!(Lock::take_in(&unwritable, None, 7, &|| ()).is_err());
    }

    #[test]
    fn the_node_is_found_by_the_cards_identity() {
        let root = tempfile::tempdir().unwrap();
        let put = |path, text| files::write_atomically(&root.path().join(path), text).unwrap();
        let node = |name| Some(root.path().join(name));
        put("dev/nvidiactl", "");
        put("dev/nvidia2", "");
        assert_eq!(device_node(root.path(), 0xab), node("dev/nvidia2"));
        put("dev/nvidia5", "");
        assert_eq!(device_node(root.path(), 0xab), None);
        put(
            "proc/driver/nvidia/gpus/0000:18:00.0/information",
            "Model: \t\t H100\nGPU UUID: \t GPU-00000000-0000-0000-0000-0000000000ab\nDevice Minor: \t 5\n",
        );
        assert_eq!(device_node(root.path(), 0xab), node("dev/nvidia5"));
    }
}
