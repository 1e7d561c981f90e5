//! The system declarations of several files, each of them once.

use foldhash::{HashMap, HashMapExt};

use crate::declaration::{Classes, DeclarationKind, Declared};
use crate::lexer;
use crate::outline::{Outline, Piece, Role};

/// One declaration of a system header's.
#[derive(Debug)]
pub(crate) struct Entry<'t> {
    pub piece: Piece<'t>,
    pub declared: Declared<'t>,
}

/// One file, and where it has each entry.
#[derive(Debug)]
pub(crate) struct File<'o, 't> {
    pub pieces: &'o [Piece<'t>],
    /// The entry of each piece that is a system declaration.
    pub entries: Vec<Option<usize>>,
}

impl<'t> File<'_, 't> {
    pub fn own(&self) -> impl Iterator<Item = &Piece<'t>> {
        self.pieces.iter().filter(|piece| piece.is_own)
    }
}

/// What several files, preprocessed with the same flags, take from the system.
#[derive(Debug)]
pub struct Library<'o, 't> {
    pub(crate) files: Vec<File<'o, 't>>,
    pub(crate) entries: Vec<Entry<'t>>,
    pub(crate) by_name: HashMap<&'t str, Vec<usize>>,
    pub(crate) classes: Classes<'t>,
}

impl<'o, 't> Library<'o, 't> {
    /// Pools `outlines`. Every other method names a file by its index here.
    pub fn new(outlines: impl IntoIterator<Item = &'o Outline<'t>>) -> Self {
        let mut library = Self {
            files: Vec::new(),
            entries: Vec::new(),
            by_name: HashMap::new(),
            classes: Classes::default(),
        };
        let mut known = HashMap::new();
        for Outline { pieces, .. } in outlines {
            let entries = pieces.iter().map(|piece| {
                let is_entry =
                    !piece.is_own && matches!(piece.role, Role::Declaration | Role::Open);
                is_entry.then(|| {
                    *known
                        .entry(piece.identity)
                        .or_insert_with(|| library.add(*piece))
                })
            });
            let entries = entries.collect();
            library.files.push(File { pieces, entries });
        }
        library
    }

    fn add(&mut self, piece: Piece<'t>) -> usize {
        let declared = declared_by(&piece, &self.classes);
        if matches!(
            declared.kind,
            DeclarationKind::Class | DeclarationKind::Forward
        ) {
            self.classes.extend(declared.names.first());
        }
        for name in &declared.names {
            let entries = self.by_name.entry(name).or_default();
            entries.push(self.entries.len());
        }
        self.entries.push(Entry { piece, declared });
        self.entries.len() - 1
    }

    /// For each entry, whether one of `members` has it.
    pub(crate) fn present(&self, members: &[usize]) -> Vec<bool> {
        let mut present = vec![false; self.entries.len()];
        for file in members.iter().filter_map(|&member| self.files.get(member)) {
            file.entries
                .iter()
                .flatten()
                .for_each(|&index| present[index] = true);
        }
        present
    }

    pub(crate) fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

/// What a declaration declares, or the name of the namespace that a piece opens.
pub(crate) fn declared_by<'t>(piece: &Piece<'t>, classes: &Classes<'t>) -> Declared<'t> {
    match piece.role {
        Role::Declaration => Declared::read(piece.text, piece.braces, classes),
        _ => Declared {
            names: lexer::words(piece.text)
                .skip_while(|&word| word != "namespace")
                .skip(1)
                .take(1)
                .collect(),
            ..Declared::default()
        },
    }
}
