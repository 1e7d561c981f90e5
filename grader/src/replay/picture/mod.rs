//! Drawing a wrong output that has rows and columns.

mod raster;
mod sheet;

use warpgrade_reference::data::POISON;
use warpgrade_reference::item::Scalar;
use warpgrade_reference::output::Output;
use warpgrade_reference::workload::Fill;

use self::sheet::{Compared, Sheet};
use super::{Job, Replay, ReplayRequest};
use crate::model::report::Picture;

impl Job<'_> {
    /// The first wrong output of `replay` that can be drawn.
    pub fn picture(&self, request: ReplayRequest, replay: &Replay) -> Option<Picture> {
        let case = &self.part.cases[self.case];
        let picture = match &case.answer {
            _ if replay.tally.wrong == 0 => None,
            Some(answer) => {
                let example = self.example(request).ok()??;
                let all = (answer.outputs.iter().zip(&example.expected)).zip(&replay.found);
                let compared = all.filter_map(|((wanted, expected), found)| {
                    Compared::new(&wanted.output, found.as_ref()?, expected)
                });
                let all: Vec<_> = compared.collect();
                let mut wrong = all.iter().filter(|it| it.is_wrong());
                raster::draw(&wrong.find_map(|it| Sheet::of(it, &all))?, 0)
            }
            None => self.picture_of_window(request, replay),
        }?;
        let case = case.id.clone();
        Some(Picture { case, ..picture })
    }

    /// Of a built-in kernel's output the host has only a window, so a large one shows just those rows.
    fn picture_of_window(&self, request: ReplayRequest, replay: &Replay) -> Option<Picture> {
        let (workload, buffer) = (self.workload(), self.workload().output_buffer());
        let mut scalars = Scalar::NAMED.into_iter().map(|(_, scalar)| scalar);
        let scalar = scalars.find(|it| it.element() == Some(buffer.element))?;
        let mut output = Output::new(buffer.name.clone(), scalar.into(), buffer.shape.clone());
        let tolerance = workload.tolerance();
        output.leeway.tolerance = Some([tolerance.absolute, tolerance.relative].map(f64::from));
        output.blank = (buffer.fill == Fill::Poison).then_some(POISON);
        let (window, mut first_row, mut skipped) = (replay.tally.window(workload), 0, 0);
        if let [rows, columns] = &mut output.shape[..] {
            let row_bytes = (*columns * scalar.bytes() as u64).max(1);
            first_row = window.start.div_ceil(row_bytes);
            *rows = (window.end / row_bytes).checked_sub(first_row)?;
            skipped = (first_row * row_bytes - window.start) as usize;
        }
        let expected = self.expected(request, replay);
        let [found, expected] =
            [&replay.window, &expected].map(|it| it.get(skipped..)?.get(..output.bytes() as usize));
        let compared = Compared::new(&output, found?, expected?)?;
        raster::draw(&Sheet::of(&compared, &[])?, first_row)
    }
}

#[cfg(test)]
mod tests;
