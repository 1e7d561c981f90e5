//! The text of a translation unit.

use std::borrow::Cow;
use std::fmt::Write;

use crate::declaration::DeclarationKind;
use crate::library::{File, Library};
use crate::members;
use crate::outline::{Piece, Place, Role};
use crate::prune::Reach;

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

/// Writes `text` where `piece` is.
fn put(out: &mut String, piece: &Piece<'_>, text: &str) {
    let Place { line, file, flags } = piece.place;
    let _ = writeln!(out, "# {line} {file}{flags}\n{text}");
}

impl Library<'_, '_> {
    /// A translation unit of the files at the indices `members`, of which none may
    /// [clash](Self::clash). One file keeps its order, and gets no namespace. With `prune`, what no
    /// file reaches is left out.
    pub fn write(&self, members: &[usize], prune: bool) -> String {
        let mut reach = if prune {
            self.reachable(members)
        } else {
            Reach {
                kept: vec![true; self.entries.len()],
                unused: Default::default(),
            }
        };
        let files: Vec<_> = members
            .iter()
            .filter_map(|&member| Some((member, self.files.get(member)?)))
            .collect();
        let mut out = String::new();
        if let [(_, file)] = files[..] {
            for (piece, entry) in file.pieces.iter().zip(&file.entries) {
                match entry.filter(|_| piece.role == Role::Declaration) {
                    Some(index) if reach.kept[index] => {
                        self.put_entry(&mut out, piece, index, &reach)
                    }
                    Some(_) => {}
                    None => put(&mut out, piece, piece.text),
                }
            }
            return out;
        }
        for (_, file) in &files {
            self.put_system(&mut out, file, &mut reach);
        }
        for (member, file) in files {
            let _ = writeln!(out, "namespace {} {{", namespace(member));
            file.own()
                .for_each(|piece| put(&mut out, piece, piece.text));
            out.push_str("}\n");
        }
        out
    }

    /// Writes what `file` takes from the system, and strikes it from `reach`, as a repeated `#include`
    /// would.
    fn put_system(&self, out: &mut String, file: &File<'_, '_>, reach: &mut Reach) {
        let entries = || file.entries.iter().flatten();
        if !entries().any(|&index| reach.kept[index]) {
            return;
        }
        let pieces = file.pieces.iter().zip(&file.entries);
        for (piece, entry) in pieces.filter(|(piece, _)| !piece.is_own) {
            match entry.filter(|_| piece.role == Role::Declaration) {
                Some(index) if !reach.kept[index] => {}
                Some(index) if self.is_stream_set_up(index) => {
                    let text = format!(
                        "{} __attribute__((init_priority({SYSTEM_PRIORITY})));",
                        piece.text.trim_end_matches(';')
                    );
                    put(out, piece, &text);
                }
                Some(index) => self.put_entry(out, piece, index, reach),
                None => put(out, piece, piece.text),
            }
        }
        entries().for_each(|&index| reach.kept[index] = false);
    }

    fn put_entry(&self, out: &mut String, piece: &Piece<'_>, index: usize, reach: &Reach) {
        // The members were found in the first file's copy, which may be spaced differently.
        let first = &self.entries[index].piece;
        match reach.unused.get(&index) {
            Some(unused) => put(out, first, &members::without(first.text, unused)),
            None => put(out, piece, piece.text),
        }
    }

    fn is_stream_set_up(&self, index: usize) -> bool {
        let declared = &self.entries[index].declared;
        declared.kind == DeclarationKind::Object && declared.names == ["__ioinit"]
    }
}
