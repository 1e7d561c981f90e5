//! Our own compiled code: the recording runtime, and the kernels that fill and compare buffers.

use std::collections::HashSet;

use object::{Object, ObjectSymbol};

use super::Compiler;
use crate::model::evidence::Problem;
use crate::os::{cache, checksum, files};

pub(super) const RECORDER: &str = concat!(
    include_str!("../../assets/containers.cpp"),
    include_str!("../../assets/recorder.cpp"),
    include_str!("../../assets/graphs.cpp"),
    include_str!("../../assets/driver.cpp")
);
const KERNELS: &str = include_str!("../../assets/kernels.cu");

/// The C functions of NVIDIA's libraries begin with one of these, and then a capital.
const LIBRARY_PREFIXES: [&str; 11] = [
    "cu", "cuda", "__cuda", "cublas", "cublasLt", "curand", "cufft", "cusparse", "cudnn", "nvtx",
    "nvml",
];

/// The recording runtime, compiled for one toolchain.
#[derive(Clone, Debug)]
pub struct Support {
    pub(super) recorder: Vec<u8>,
    modelled: HashSet<String>,
}

impl Compiler {
    /// The recording runtime, from the cache if it has been built before.
    pub fn support(&self) -> Result<&Support, Problem> {
        let build = || {
            let recorder = self.cached("recorder.cpp", RECORDER, &["-std=c++17", "-O0", "-c"])?;
            let modelled = symbols(&recorder, false).into_iter().collect();
            Ok(Support { recorder, modelled })
        };
        self.support
            .get_or_init(build)
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The cubin of the fill and compare kernels, likewise.
    pub fn checking_kernels(&self) -> Result<&[u8], Problem> {
        let build = || {
            self.cached(
                "kernels.cu",
                KERNELS,
                &[&self.card_target(), "-O3", "-cubin"],
            )
        };
        self.kernels
            .get_or_init(build)
            .as_deref()
            .map_err(Clone::clone)
    }

    /// What `source` compiles to. A damaged entry, or a cache that cannot be written, costs only time.
    fn cached(&self, name: &str, source: &str, flags: &[&str]) -> Result<Vec<u8>, Problem> {
        let key = cache::digest([source, &self.toolchain.identity()].iter().chain(flags));
        let entry = self.cache.root().join("support").join(key);
        if let Some(built) = checksum::unseal(&files::read(&entry).unwrap_or_default()) {
            return Ok(built.to_vec());
        }
        let scratch = files::scratch_folder(&std::env::temp_dir())?;
        let folder = scratch.path();
        files::write_atomically(&folder.join(name), source)?;
        self.own_file(&[flags, &[name, "-o", "built"]].concat(), folder)?;
        let built = files::read(&folder.join("built"))?;
        let _ = files::write_atomically(&entry, checksum::seal(&built));
        Ok(built)
    }
}

impl Support {
    /// C++ that defines each CUDA function which `object` wants and the recorder lacks. A call to
    /// one is then reported as the grader's gap; left undefined, it would fail the team's build.
    pub(super) fn stubs_for(&self, object: &[u8]) -> String {
        let is_cuda = |name: &String| {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            is_plain
                && LIBRARY_PREFIXES
                    .iter()
                    .filter_map(|prefix| name.strip_prefix(prefix))
                    .any(|rest| rest.starts_with(char::is_uppercase))
        };
        let missing = symbols(object, true)
            .into_iter()
            .filter(|name| is_cuda(name) && !self.modelled.contains(name));
        let stub = |name| {
            format!(
                "extern \"C\" {{ void __warpgrade_unmodelled(const char *); void {name}() {{ __warpgrade_unmodelled(\"{name}\"); }} }}\n"
            )
        };
        missing.map(stub).collect()
    }
}

/// The names that an object file leaves undefined, or else those that it defines.
fn symbols(object: &[u8], undefined: bool) -> Vec<String> {
    let Ok(file) = object::File::parse(object) else {
        return Vec::new();
    };
    let chosen = file
        .symbols()
        .filter(|symbol| symbol.is_undefined() == undefined);
    chosen
        .filter_map(|symbol| symbol.name().ok().map(String::from))
        .collect()
}
