//! Shared variables sit where the installed ptxas puts them.
//!
//! A cubin has no symbols for them, so each kernel takes their addresses one after another, and the
//! test reads the constants out of its machine code.
#![expect(clippy::unwrap_used, reason = "all of this is a test")]

mod support;

use std::collections::BTreeSet;
use std::fmt::Write;

use object::{Object, ObjectSection};
use warpgrade_reference::data::derive_seed;

const KERNELS: usize = 40;

/// The sm_90 opcodes `VIADD`, `IADD3` and `UIADD3` with a constant, which is in bytes 4 to 8.
const ADD_CONSTANT: [u16; 3] = [0x836, 0x810, 0x890];

struct Generator {
    state: u64,
    count: usize,
}

impl Generator {
    fn below(&mut self, bound: u64) -> u64 {
        self.state = derive_seed(self.state, 0);
        self.state % bound
    }

    /// Declares some variables, and returns their names.
    fn declare(&mut self, text: &mut String, most: u64, linkages: &[&str]) -> Vec<String> {
        let declare = |_| {
            self.count += 1;
            let name = format!("v{}", self.count);
            let linkage = linkages[self.below(linkages.len() as u64) as usize];
            let align = 1 << self.below(11);
            match linkage {
                ".extern" => writeln!(text, ".extern .shared .align {align} .b8 {name}[];"),
                _ if self.below(4) == 0 => writeln!(text, "{linkage} .shared .u64 {name};"),
                _ => writeln!(
                    text,
                    "{linkage} .shared .align {align} .b8 {name}[{}];",
                    1 + self.below(700)
                ),
            }
            .unwrap();
            name
        };
        (0..most).map(declare).collect()
    }

    /// Takes the addresses of about two in three of these variables, in a shuffled order.
    fn use_some(&mut self, text: &mut String, mut names: Vec<String>) -> Vec<String> {
        names.retain(|_| self.below(3) != 0);
        names.sort_by_cached_key(|_| self.below(1000));
        text.push_str(".reg .b32 r; .reg .b64 p; ld.param.u64 p, [out];\n");
        for name in &names {
            writeln!(text, "mov.u32 r, {name}; st.volatile.global.u32 [p], r;").unwrap();
        }
        names
    }
}

/// A module, and the variables that each kernel uses. Every fourth kernel calls a function.
fn module(seed: u64) -> (String, Vec<Vec<String>>) {
    let mut generator = Generator {
        state: seed,
        count: 0,
    };
    let mut text = ".version 8.4\n.target sm_90a\n.address_size 64\n".to_owned();
    let linkages: &[&str] = if seed.is_multiple_of(2) {
        &["", ".visible", ".weak"]
    } else {
        &["", "", ".weak", ".extern"]
    };
    let in_module = generator.declare(&mut text, 6, linkages);
    let mut used = Vec::new();
    for kernel in 0..KERNELS {
        let mut names = Vec::new();
        if kernel % 4 == 0 {
            writeln!(text, ".func f{kernel}(.param .u64 out) {{").unwrap();
            let own = generator.declare(&mut text, 2, &[""]);
            names = generator.use_some(&mut text, [own, in_module.clone()].concat());
            text.push_str("ret; }\n");
        }
        writeln!(text, ".visible .entry k{kernel}(.param .u64 out) {{").unwrap();
        let own = generator.declare(&mut text, kernel as u64 % 5, &[""]);
        names.extend(generator.use_some(&mut text, [own, in_module.clone()].concat()));
        if kernel % 4 == 0 {
            writeln!(
                text,
                "{{ .param .u64 a; st.param.u64 [a], p; call f{kernel}, (a); }}"
            )
            .unwrap();
        }
        text.push_str("ret; }\n");
        used.push(names);
    }
    (text, used)
}

#[test]
fn addresses_and_sizes_match_ptxas() {
    let folder = tempfile::tempdir().unwrap();
    for seed in 0..8 {
        let (text, used) = module(seed);
        std::fs::write(folder.path().join("layout.ptx"), &text).unwrap();
        support::nvcc(folder.path(), &["-cubin", "layout.ptx"]);
        let cubin = std::fs::read(folder.path().join("layout.cubin")).unwrap();
        let cubin = object::File::parse(&*cubin).unwrap();
        let program = support::load(&text);

        for (kernel, used) in used.iter().enumerate().filter(|(_, used)| !used.is_empty()) {
            let layout = program.shared_layout(&format!("k{kernel}")).unwrap();
            let code = cubin
                .section_by_name(&format!(".text.k{kernel}"))
                .unwrap()
                .data()
                .unwrap();
            let additions = code.chunks(16).filter(|word| {
                ADD_CONSTANT.contains(&(u16::from_le_bytes([word[0], word[1]]) & 0xfff))
            });
            let constants =
                additions.map(|word| u64::from(u32::from_le_bytes(word[4..8].try_into().unwrap())));
            let real: BTreeSet<_> = constants.chain([0]).collect();
            let ours = layout
                .variables
                .iter()
                .filter(|variable| used.contains(&variable.name));
            let ours: BTreeSet<_> = ours
                .map(|variable| variable.address - 1024)
                .chain([0])
                .collect();
            assert_eq!(ours, real, "seed {seed}, kernel {kernel}: {layout:?}");

            let section = cubin
                .section_by_name(&format!(".nv.shared.k{kernel}"))
                .unwrap();
            assert_eq!(
                layout.static_bytes + 1024,
                section.size(),
                "seed {seed}, kernel {kernel}: {layout:?}"
            );
        }
    }
}
