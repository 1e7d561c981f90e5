//! The table in which ptxas says which line of PTX each instruction came from. It is a DWARF 2 line program.

use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget, SectionIndex};

/// Addresses in the section `text`, in order, each with the line that holds from there on.
pub(super) fn rows(elf: &object::File<'_>, text: SectionIndex) -> Option<Vec<(u64, u32)>> {
    let table = elf.section_by_name(".nv_debug_line_sass")?;
    let data = table.data().ok()?;
    let mut rows = Vec::new();
    // Each function's part starts by setting the address, which is what gets relocated.
    for (offset, relocation) in table.relocations() {
        if let RelocationTarget::Symbol(symbol) = relocation.target()
            && let Ok(symbol) = elf.symbol_by_index(symbol)
            && symbol.section_index() == Some(text)
        {
            let start = symbol.address().wrapping_add_signed(relocation.addend());
            let program = data.get(usize::try_from(offset).ok()?..)?.get(8..)?;
            run(data, program, start, &mut rows)?;
        }
    }
    rows.sort_by_key(|row| row.0);
    Some(rows)
}

fn run(header: &[u8], program: &[u8], mut address: u64, rows: &mut Vec<(u64, u32)>) -> Option<()> {
    let &[line_base, line_range, first_special] = header.get(12..)?.first_chunk()?;
    let (mut bytes, mut line) = (program.iter().copied(), 1_i64);
    loop {
        let opcode = bytes.next()?;
        let (further, lower, is_row) = match opcode {
            // The only extended opcode that can follow is the one that ends the function.
            0 => return Some(()),
            _ if opcode >= first_special => {
                let special = opcode - first_special;
                let further = special.checked_div(line_range)?;
                let lower = i64::from(line_base as i8) + i64::from(special % line_range);
                (further.into(), lower, true)
            }
            1 => (0, 0, true),
            2 => (number(&mut bytes, false)?, 0, false),
            3 => (0, number(&mut bytes, true)?, false),
            4 | 5 => number(&mut bytes, false).map(|_| (0, 0, false))?,
            6 | 7 => continue,
            _ => return None,
        };
        (address, line) = (
            address.wrapping_add_signed(further),
            line.wrapping_add(lower),
        );
        if is_row {
            rows.push((address, line as u32));
        }
    }
}

/// In LEB128.
fn number(bytes: &mut impl Iterator<Item = u8>, is_signed: bool) -> Option<i64> {
    let mut value = 0;
    for (shift, byte) in (0..56).step_by(7).zip(bytes) {
        value |= i64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            let is_negative = is_signed && byte & 0x40 != 0;
            return Some(value - (i64::from(is_negative) << (shift + 7)));
        }
    }
    None
}
