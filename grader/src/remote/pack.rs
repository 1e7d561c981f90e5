//! A submission as it crosses the wire: a tar.gz of its source files, and nothing else.

use std::io;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::model::submission::Submission;

pub fn tar_gz(submission: &Submission) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    for (path, text) in submission.files() {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o644);
        archive.append_data(&mut header, path, text.as_bytes())?;
    }
    archive.into_inner()?.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_reads_the_same_files() {
        let long = format!("{}/é (1).cuh", "folder ".repeat(30));
        let files = [("a.cu", "é\n"), ("work.zip/b.cu", ""), (&long, "x")];
        let submission = Submission {
            files: files.map(|(path, text)| (path.into(), text.into())).into(),
            ..Submission::default()
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, tar_gz(&submission).unwrap()).unwrap();
        assert_eq!(crate::unpack::read(file.path()).unwrap(), submission);
    }
}
