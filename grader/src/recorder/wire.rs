//! The messages between `assets/recorder.cpp` and the grader. A launcher can send anything here.

use std::io::{self, Read, Write};

const MAX_WORDS: u64 = 256;

/// The most bytes that one call can carry.
pub const MAX_BLOB_BYTES: u64 = 64 << 20;

/// `MAX_FRAMES` in `assets/recorder.cpp`. Unoptimised, Thrust alone is some 40 calls deep.
const MAX_FRAMES: u64 = 96;

/// Return addresses in the launcher, innermost first.
pub type Trace = Vec<u64>;

/// One call that the launcher made.
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// The CUDA function, for messages.
    pub api: String,
    /// What is asked. Several functions share one operation.
    pub operation: String,
    pub trace: Trace,
    pub words: Vec<u64>,
    pub blob: Vec<u8>,
}

/// The answer to a call that is not refused.
#[derive(Debug, Default)]
pub struct Answer {
    pub status: u32,
    pub words: Vec<u64>,
    pub blob: Vec<u8>,
}

impl Answer {
    pub fn words(words: impl Into<Vec<u64>>) -> Self {
        Self {
            words: words.into(),
            ..Self::default()
        }
    }

    pub fn nanoseconds(seconds: f64) -> Self {
        Self::words([((seconds * 1e9) as i64).cast_unsigned()])
    }

    pub fn write(&self, channel: &mut impl Write) -> io::Result<()> {
        let header = [
            self.status.into(),
            self.words.len() as u64,
            self.blob.len() as u64,
        ];
        let words = header
            .iter()
            .chain(&self.words)
            .flat_map(|word| word.to_ne_bytes());
        channel.write_all(&words.collect::<Vec<_>>())?;
        channel.write_all(&self.blob)
    }
}

impl Call {
    pub fn read(channel: &mut impl Read) -> io::Result<Self> {
        let (api, operation) = (name::<64>(channel)?, name::<32>(channel)?);
        let (words, blob_bytes, frames) = (word(channel)?, word(channel)?, word(channel)?);
        if words > MAX_WORDS || blob_bytes > MAX_BLOB_BYTES || frames > MAX_FRAMES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut list = |count| (0..count).map(|_| word(channel)).collect::<io::Result<_>>();
        let (trace, words) = (list(frames)?, list(words)?);
        let mut blob = vec![0; blob_bytes as usize];
        channel.read_exact(&mut blob)?;
        Ok(Self {
            api,
            operation,
            trace,
            words,
            blob,
        })
    }

    /// The first `N` arguments; any that are missing are zero.
    pub fn arguments<const N: usize>(&self) -> [u64; N] {
        self.arguments_from(0)
    }

    pub fn arguments_from<const N: usize>(&self, start: usize) -> [u64; N] {
        std::array::from_fn(|index| self.words.get(start + index).copied().unwrap_or(0))
    }

    /// The runtime keeps a last error; the driver does not.
    pub fn is_runtime(&self) -> bool {
        self.api.starts_with("cuda")
    }
}

fn word(channel: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    channel.read_exact(&mut bytes)?;
    Ok(u64::from_ne_bytes(bytes))
}

fn name<const N: usize>(channel: &mut impl Read) -> io::Result<String> {
    let mut bytes = [0; N];
    channel.read_exact(&mut bytes)?;
    Ok(
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
            .into_owned(),
    )
}
