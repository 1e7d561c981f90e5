//! One mapped range of global memory.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::page::{Held, PAGE_BYTES, Page, mark_differences};
use super::runs::{History, Reader, Value, Writer};
use super::{Contents, MemoryError, SharedState};
use crate::mark::Mark;
use crate::vector;

const PAGES_PER_TABLE: usize = 256;

/// How many pages of unexpected bytes a generated region keeps: 64 MiB.
const KEPT_PAGES: usize = 4096;

thread_local! {
    static EXPECTED: RefCell<Vec<u8>> = RefCell::new(vec![0; PAGE_BYTES]);
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What a launch would have to put back.
#[derive(Default)]
struct Undo {
    pages: Vec<(usize, Page)>,
    kept: Option<BTreeSet<usize>>,
}

pub(super) struct Region {
    pub base: u64,
    pub size: u64,
    pub contents: Contents,
    /// The mark of the bytes that have never been written.
    pub first_mark: Mark,
    /// Whether the present launch has written to it.
    pub is_written: AtomicBool,
    tables: Vec<OnceLock<Box<[Mutex<Page>]>>>,
    /// The lowest pages that have ever held unexpected bytes. Choosing by address, not by time,
    /// keeps the first wrong byte and does not depend on the order of the writes.
    kept: Mutex<BTreeSet<usize>>,
    undo: Mutex<Undo>,
}

/// Cuts an access into pages: the index, the range in the page, and the range in the access.
#[inline(always)]
fn pages(offset: u64, length: u64) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
    let (start, end) = (offset as usize, (offset + length) as usize);
    let mut at = start;
    std::iter::from_fn(move || {
        let (from, within) = (at, at % PAGE_BYTES);
        let length = (end - from).min(PAGE_BYTES - within);
        at += length;
        (length > 0).then(|| {
            (
                from / PAGE_BYTES,
                within..within + length,
                from - start..at - start,
            )
        })
    })
}

fn offset_of(index: usize, within: usize) -> u64 {
    (index * PAGE_BYTES + within) as u64
}

impl Region {
    pub fn new(base: u64, size: u64, contents: Contents) -> Self {
        let tables = (size as usize).div_ceil(PAGE_BYTES * PAGES_PER_TABLE);
        Self {
            base,
            size,
            contents,
            first_mark: Mark::NONE,
            is_written: AtomicBool::new(false),
            tables: (0..tables).map(|_| OnceLock::new()).collect(),
            kept: Mutex::default(),
            undo: Mutex::default(),
        }
    }

    pub fn end(&self) -> u64 {
        self.base + self.size
    }

    pub fn page_count(&self) -> usize {
        (self.size as usize).div_ceil(PAGE_BYTES)
    }

    /// The last page may be short.
    pub fn page_length(&self, index: usize) -> usize {
        (self.size as usize - index * PAGE_BYTES).min(PAGE_BYTES)
    }

    /// A copy of a page, which allocates no table.
    pub fn snapshot(&self, index: usize) -> Page {
        let table = self.tables[index / PAGES_PER_TABLE].get();
        table.map_or_else(Page::default, |table| {
            lock(&table[index % PAGES_PER_TABLE]).clone()
        })
    }

    pub fn held_bytes(&self) -> usize {
        let pages = self.tables.iter().filter_map(OnceLock::get).flatten();
        pages.map(|page| lock(page).held_bytes()).sum()
    }

    #[inline]
    pub fn initial(&self, offset: u64, bytes: &mut [u8]) {
        match &self.contents {
            Contents::Plain | Contents::Guard => bytes.fill(0),
            Contents::Generated { initial, .. } => initial(offset, bytes),
        }
    }

    #[inline]
    pub fn expected(&self, offset: u64, bytes: &mut [u8]) {
        match &self.contents {
            Contents::Generated {
                expected: Some(expected),
                ..
            } => expected(offset, bytes),
            _ => self.initial(offset, bytes),
        }
    }

    /// The present bytes of one run of a page with this fill and these held bytes, or false if
    /// they were not kept.
    #[inline(always)]
    pub fn produce(
        &self,
        (fill, held): (Option<u8>, &Held),
        offset: u64,
        value: Value,
        bytes: &mut [u8],
    ) -> bool {
        match (value, fill, held) {
            (Value::Base, Some(fill), _) => bytes.fill(fill),
            (Value::Base, None, _) => self.initial(offset, bytes),
            (Value::Expected, ..) => self.expected(offset, bytes),
            (Value::Held, _, Held::Bytes(held)) => {
                bytes.copy_from_slice(&held[offset as usize % PAGE_BYTES..][..bytes.len()]);
            }
            (Value::Held, ..) => return false,
        }
        true
    }

    #[inline(always)]
    pub fn read(
        &self,
        state: &SharedState,
        offset: u64,
        bytes: &mut [u8],
        reader: Reader,
    ) -> Result<(), MemoryError> {
        pages(offset, bytes.len() as u64).try_for_each(|(index, range, part)| {
            self.read_page(state, index, range.start, &mut bytes[part], reader)
        })
    }

    #[inline(never)]
    pub fn read_page(
        &self,
        state: &SharedState,
        index: usize,
        start: usize,
        bytes: &mut [u8],
        reader: Reader,
    ) -> Result<(), MemoryError> {
        let range = start..start + bytes.len();
        let flag = match reader {
            Reader::Tma => History::READ_BY_TMA,
            Reader::Ordinary | Reader::Atomic => History::READ_BY_LOAD,
            _ => 0,
        };
        self.change(state, index, |page| {
            page.was_read |= !matches!(reader, Reader::Host | Reader::Update | Reader::Atomic);
            let mut lost = None;
            let mut read_run = |run: Range<usize>, history: History| {
                let at = offset_of(index, run.start);
                let target = &mut bytes[run.start - range.start..][..run.len()];
                if !self.produce((page.fill, &page.held), at, history.value, target) {
                    lost.get_or_insert(self.base + at);
                }
                history.with(flag, true)
            };
            match flag {
                0 => {
                    (page.runs.within(range.clone())).for_each(|(run, old)| _ = read_run(run, old))
                }
                _ => page.runs.update(range.clone(), read_run),
            }
            lost.map_or(Ok(()), |address| Err(MemoryError::NotKept { address }))
        })?
    }

    #[inline(always)]
    pub fn write(
        &self,
        state: &SharedState,
        offset: u64,
        bytes: &[u8],
        writer: Writer,
    ) -> Result<(), MemoryError> {
        pages(offset, bytes.len() as u64).try_for_each(|(index, range, part)| {
            self.write_page(state, index, range.start, &bytes[part], writer)
        })
    }

    #[inline(never)]
    pub fn write_page(
        &self,
        state: &SharedState,
        index: usize,
        start: usize,
        bytes: &[u8],
        writer: Writer,
    ) -> Result<(), MemoryError> {
        let range = start..start + bytes.len();
        if state.in_launch && !self.is_written.load(Relaxed) {
            self.is_written.store(true, Relaxed);
        }
        let displaced = EXPECTED.with_borrow_mut(|expected| {
            let expected = &mut expected[..bytes.len()];
            let mut value = Value::Held;
            if let Contents::Generated { .. } = self.contents {
                self.expected(offset_of(index, range.start), expected);
                if expected == bytes {
                    value = Value::Expected;
                }
            }
            self.change(state, index, |page| {
                record_write(state, page, range.clone(), value, writer);
                let is_held = value == Value::Held;
                is_held.then(|| self.hold(state, index, page, range.start, bytes, expected))?
            })
        })?;
        if let Some(displaced) = displaced {
            self.change(state, displaced, |page| self.forget(displaced, page))?;
        }
        Ok(())
    }

    pub fn fill(
        &self,
        state: &SharedState,
        offset: u64,
        length: u64,
        value: u8,
    ) -> Result<(), MemoryError> {
        for (index, range, _) in pages(offset, length) {
            if range.len() < self.page_length(index) {
                let at = offset_of(index, range.start);
                self.write(state, at, &vec![value; range.len()], Writer::Host)?;
                continue;
            }
            self.change(state, index, |page| {
                record_write(state, page, range, Value::Base, Writer::Host);
                page.fill = Some(value);
                page.held = Held::Nothing;
                lock(&self.kept).remove(&index);
            })?;
        }
        Ok(())
    }

    /// Visits runs of bytes with one mark. The ranges count from `offset`.
    pub fn marks(&self, offset: u64, length: u64, mut visit: impl FnMut(Range<usize>, Mark)) {
        self.histories(offset, length, |run, history| {
            visit(
                run,
                history.writer.map_or(self.first_mark, |_| history.mark),
            );
        });
    }

    /// Visits runs of bytes with one history. The ranges count from `offset`.
    #[inline]
    pub fn histories(
        &self,
        offset: u64,
        length: u64,
        mut visit: impl FnMut(Range<usize>, History),
    ) {
        for (index, range, part) in pages(offset, length) {
            for (run, history) in self.page(index).runs.within(range.clone()) {
                let start = part.start + run.start - range.start;
                visit(start..start + run.len(), history);
            }
        }
    }

    /// Marks one byte as [spoilt](History::SPOILT), until it is overwritten.
    pub fn spoil(&self, state: &SharedState, offset: u64) -> Result<(), MemoryError> {
        let (index, at) = (offset as usize / PAGE_BYTES, offset as usize % PAGE_BYTES);
        self.change(state, index, |page| {
            (page.runs).update(at..at + 1, |_, old| old.with(History::SPOILT, true));
        })
    }

    /// Follows a write, which has cleared the bytes' marks unless they were right and still are.
    pub fn mark(
        &self,
        state: &SharedState,
        offset: u64,
        length: u64,
        mark: Mark,
    ) -> Result<(), MemoryError> {
        for (index, range, _) in pages(offset, length) {
            self.change(state, index, |page| {
                page.runs.update(range, |_, mut history| {
                    history.mark = history.mark.better(mark);
                    history
                });
            })?;
        }
        Ok(())
    }

    pub fn end_launch(&mut self, state: &SharedState, keep: bool) {
        *self.is_written.get_mut() = false;
        let undo = std::mem::take(&mut *lock(&self.undo));
        if keep {
            return;
        }
        if let Some(kept) = undo.kept {
            *lock(&self.kept) = kept;
        }
        for (index, saved) in undo.pages {
            state.held_bytes.0.fetch_add(saved.held_bytes(), Relaxed);
            let undone = std::mem::replace(&mut *self.page(index), saved);
            state.held_bytes.0.fetch_sub(undone.held_bytes(), Relaxed);
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, offset: u64) {
        let index = offset as usize / PAGE_BYTES;
        let table = self.tables.get(index / PAGES_PER_TABLE);
        if let Some(page) = table.and_then(|it| it.get()?.get(index % PAGES_PER_TABLE)) {
            vector::prefetch(page);
        }
    }

    #[inline(always)]
    fn page(&self, index: usize) -> MutexGuard<'_, Page> {
        let table = self.tables[index / PAGES_PER_TABLE].get_or_init(|| {
            let pages = self.page_count().min(PAGES_PER_TABLE);
            (0..pages).map(|_| Mutex::default()).collect()
        });
        lock(&table[index % PAGES_PER_TABLE])
    }

    /// Works on a page under its lock, saving it first and accounting for its size afterwards.
    #[inline(always)]
    fn change<T>(
        &self,
        state: &SharedState,
        index: usize,
        work: impl FnOnce(&mut Page) -> T,
    ) -> Result<T, MemoryError> {
        let mut page = self.page(index);
        let before = page.held_bytes();
        if state.in_launch && page.launch != state.launch {
            self.save(state, index, &mut page);
        }
        let result = work(&mut page);
        if page.was_read && page.was_written {
            state.order_matters.store(true, Relaxed);
        }
        let after = page.held_bytes();
        if after < before {
            state.held_bytes.0.fetch_sub(before - after, Relaxed);
        } else if after > before
            && state.held_bytes.0.fetch_add(after - before, Relaxed) > state.limit
        {
            return Err(MemoryError::Exhausted);
        }
        Ok(result)
    }

    /// The launch is about to use a page for the first time.
    #[cold]
    fn save(&self, state: &SharedState, index: usize, page: &mut Page) {
        lock(&self.undo).pages.push((index, page.clone()));
        if page.was_written {
            let stale = |_, history: History| history.with(History::WRITTEN_IN_THIS_LAUNCH, false);
            page.runs.update(0..PAGE_BYTES, stale);
        }
        (page.launch, page.was_read, page.was_written) = (state.launch, false, false);
    }

    /// Keeps what it can of unexpected bytes. Returns a page that must give up its own for them.
    #[inline(never)]
    fn hold(
        &self,
        state: &SharedState,
        index: usize,
        page: &mut Page,
        start: usize,
        bytes: &[u8],
        expected: &[u8],
    ) -> Option<usize> {
        let mut displaced = None;
        if let Held::Nothing = page.held {
            displaced = self.admit(state, index);
            page.held = match displaced.take_if(|displaced| *displaced == index) {
                Some(_) => Held::Differences(Arc::new([0; _])),
                None => Held::Bytes(Arc::new([0; _])),
            };
        }
        match &mut page.held {
            Held::Bytes(held) => Arc::make_mut(held)[start..][..bytes.len()].copy_from_slice(bytes),
            Held::Differences(mask) => {
                mark_differences(Arc::make_mut(mask), start, bytes, expected);
            }
            Held::Nothing => {}
        }
        displaced
    }

    fn admit(&self, state: &SharedState, index: usize) -> Option<usize> {
        if let Contents::Plain | Contents::Guard = self.contents {
            return None;
        }
        let mut kept = lock(&self.kept);
        if state.in_launch {
            lock(&self.undo).kept.get_or_insert_with(|| kept.clone());
        }
        kept.insert(index);
        (kept.len() > KEPT_PAGES).then(|| kept.pop_last())?
    }

    #[inline(never)]
    fn forget(&self, index: usize, page: &mut Page) {
        if let Held::Bytes(held) = &page.held {
            let mut expected = vec![0; self.page_length(index)];
            self.expected(offset_of(index, 0), &mut expected);
            let mut mask = [0; _];
            mark_differences(&mut mask, 0, &expected, &held[..expected.len()]);
            page.held = Held::Differences(Arc::new(mask));
        }
    }
}

#[inline(always)]
fn record_write(
    state: &SharedState,
    page: &mut Page,
    range: Range<usize>,
    new: Value,
    writer: Writer,
) {
    page.was_written |= state.in_launch;
    // Storing the expected bytes twice in the same way is the one pair of writes that commutes.
    let commutes = new == Value::Expected && matches!(writer, Writer::TmaStore | Writer::Store);
    page.runs.update(range, |_, old| {
        let mut history = old.with(History::WRITTEN_IN_THIS_LAUNCH, state.in_launch);
        if writer != Writer::Atomic {
            history = history.with(History::SPOILT, false);
        }
        (history.value, history.writer) = (new, Some(writer));
        if (old.value, new) != (Value::Expected, Value::Expected) {
            history.mark = Mark::NONE;
        }
        if old.has(History::WRITTEN_IN_THIS_LAUNCH) && !(commutes && old == history) {
            state.order_matters.store(true, Relaxed);
        }
        history
    });
}
