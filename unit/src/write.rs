//! The text of a translation unit.

use std::borrow::Cow;
use std::fmt::Write;

use crate::declaration::DeclarationKind;
use crate::library::{File, Library};
use crate::outline::{Piece, Place, Role};

pub(crate) const NAMESPACE_PREFIX: &str = "__warpgrade_part";

/// The `init_priority` of the system's own objects in a merged translation unit, such as the one
/// that sets up `std::cout`. Any other initialiser in the object file is then a file's own.
pub const SYSTEM_PRIORITY: u16 = 200;

/// The namespace of the file at this index of a [`Library`].
pub fn namespace(file: usize) -> String {
    format!("{NAMESPACE_PREFIX}{file}_")
}

/// `text` with every [`namespace`] taken off the front of the names in it.
pub fn without_namespaces(text: &str) -> Cow<'_, str> {
    let mut stretches = text.split(NAMESPACE_PREFIX);
    let mut plain = Cow::Borrowed(stretches.next().unwrap_or_default());
    for stretch in stretches {
        let number = stretch.trim_start_matches(|c: char| c.is_ascii_digit());
        match number.strip_prefix("_::") {
            Some(rest) => plain.to_mut().push_str(rest),
            None => plain.to_mut().extend([NAMESPACE_PREFIX, stretch]),
        }
    }
    plain
}

fn put(out: &mut String, piece: &Piece<'_>) {
    let Place { line, file, flags } = piece.place;
    let _ = writeln!(out, "# {line} {file}{flags}\n{}", piece.text);
}

impl Library<'_, '_> {
    /// A translation unit of the files at the indices `members`, of which none may
    /// [clash](Self::clash). One file keeps its order, and gets no namespace. With `prune`, what no
    /// file reaches is left out.
    pub fn write(&self, members: &[usize], prune: bool) -> String {
        let kept = if prune {
            self.reachable(members)
        } else {
            vec![true; self.entries.len()]
        };
        let files: Vec<_> = members
            .iter()
            .filter_map(|&member| Some((member, self.files.get(member)?)))
            .collect();
        let mut out = String::new();
        if let [(_, file)] = files[..] {
            for (piece, entry) in file.pieces.iter().zip(&file.entries) {
                if piece.role != Role::Declaration || entry.is_none_or(|index| kept[index]) {
                    put(&mut out, piece);
                }
            }
            return out;
        }
        let mut unwritten = kept;
        for (_, file) in &files {
            self.put_system(&mut out, file, &mut unwritten);
        }
        for (member, file) in files {
            let _ = writeln!(out, "namespace {} {{", namespace(member));
            file.own().for_each(|piece| put(&mut out, piece));
            out.push_str("}\n");
        }
        out
    }

    /// Writes what `file` takes from the system and is still `unwritten`, as a repeated `#include`
    /// would.
    fn put_system(&self, out: &mut String, file: &File<'_, '_>, unwritten: &mut [bool]) {
        let entries = || file.entries.iter().flatten();
        if !entries().any(|&index| unwritten[index]) {
            return;
        }
        let pieces = file.pieces.iter().zip(&file.entries);
        for (piece, entry) in pieces.filter(|(piece, _)| !piece.is_own) {
            match entry.filter(|_| piece.role == Role::Declaration) {
                Some(index) if !unwritten[index] => {}
                Some(index) if self.is_stream_set_up(index) => {
                    let text = format!(
                        "{} __attribute__((init_priority({SYSTEM_PRIORITY})));",
                        piece.text.trim_end_matches(';')
                    );
                    put(
                        out,
                        &Piece {
                            text: &text,
                            ..*piece
                        },
                    );
                }
                _ => put(out, piece),
            }
        }
        entries().for_each(|&index| unwritten[index] = false);
    }

    fn is_stream_set_up(&self, index: usize) -> bool {
        let declared = &self.entries[index].declared;
        declared.kind == DeclarationKind::Object && declared.names == ["__ioinit"]
    }
}
