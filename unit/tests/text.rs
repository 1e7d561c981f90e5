//! Pruning, clashes and PTX, on small texts. The grader's tests put real headers through real nvcc.

#![allow(
    clippy::unwrap_used,
    reason = "a helper that cannot go on fails its test"
)]

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use warpgrade_unit::{Clash, Library, Outline, namespace, split_ptx, without_namespaces};

fn preprocessed(system: &str, own: &str) -> String {
    format!(
        "# 1 \"main.cu\"\n# 1 \"/usr/include/a.h\" 1 3\n{system}\n# 1 \"main.cu\" 2\n\
         # 1 \"own.cu\" 1\n{own}\n# 2 \"main.cu\" 2\n"
    )
}

fn is_kept(before: &str, declaration: &str, own: &str) -> bool {
    let text = preprocessed(&format!("{before}\n{declaration}\nvoid last();"), own);
    let unit = Library::new([&Outline::read(&text).unwrap()]).write(&[0], true);
    assert!(unit.contains(own) && !unit.contains("last"), "{unit}");
    unit.contains(declaration)
}

#[test]
fn a_declaration_is_kept_exactly_when_its_name_is_reached() {
    let declarations = [
        "extern \"C\" int x(const char *, ...) noexcept (true) __attribute__((nonnull(1)));",
        "typedef struct { int a; } *x, y;",
        "typedef void (*x)(int);",
        "extern int a[2], *x;",
        "struct __attribute__((aligned(8))) x final : b<decltype(c)> { int f; };",
        "template <class T, bool = (1 < 2)> struct x {} __attribute__((deprecated));",
        "template <class T> typename e<T>::type x(T t) { return t < 1 ? \"}\" : R\"(\")\"; }",
        "template <class T> requires requires(T t) { t; } void x(T) {}",
        "template <class T> requires (a<T>) && b<T> || (!c<T>) void x(T) {}",
        "template <class T> constexpr bool x = a < 1'000;",
        "template <class T> using x = T;",
        "using ::a::x;",
        "enum : int { w = f(1, u), x };",
        "struct s *x(void) { return '}'; }",
        "auto x() -> struct s {}",
        "#pragma nv_exec_check_disable\nvoid x() try {} catch (...) {}",
    ];
    for declaration in declarations {
        assert!(is_kept("", declaration, "int u = x;"), "{declaration}");
        assert!(
            is_kept("void v() { x; }", declaration, "int u = v;"),
            "{declaration}"
        );
        assert!(
            !is_kept("", declaration, "auto u = \"x\";"),
            "{declaration}"
        );
    }
}

#[test]
fn members_specialisations_and_operators_follow_their_classes() {
    let classes = "template <class> struct hash; template <class> struct x;";
    for declaration in [
        "template <class T> x<T>::x() : a{1}, b(2) {}",
        "template <class T> struct hash<x<T>> {};",
        "template <class T> bool operator<(const x<T> &, int);",
    ] {
        assert!(
            is_kept(classes, declaration, "hash<x<int>> u;"),
            "{declaration}"
        );
        assert!(
            !is_kept(classes, declaration, "hash<int> u;"),
            "{declaration}"
        );
    }
}

/// Whether the class `c`, which is used, keeps `member`.
fn is_member_kept(member: &str, own: &str) -> bool {
    let class = format!(
        "struct other {{}};\nstruct c {{ public: c(); void first(); {member} private: int last; }};"
    );
    let text = preprocessed(&class, &format!("c u; {own}"));
    let unit = Library::new([&Outline::read(&text).unwrap()]).write(&[0], true);
    let place = |text: &str| {
        let class = &text[text.find("struct c").unwrap()..text.find("int last").unwrap()];
        (
            class.matches('\n').count(),
            class.lines().last().map(str::len),
        )
    };
    assert_eq!(place(&unit), place(&class), "{unit}");
    unit.contains(member)
}

#[test]
fn a_member_is_left_out_until_something_names_it() {
    for member in [
        "int x() const noexcept { return 1; }",
        "template <class T>\n static auto x(T t)\n -> decltype(t) {\n return t; };",
        "void x() = delete;",
        "struct x { int a; };",
        "friend class x;",
        "friend void x(c) {}",
    ] {
        assert!(is_member_kept(member, "int v = u.x;"), "{member}");
        assert!(!is_member_kept(member, ""), "{member}");
    }
    for member in [
        "explicit c(other);",
        "template <class T> bool operator<(other) {}",
    ] {
        let member = format!("operator int(); {member}");
        assert!(is_member_kept(&member, "other v;"), "{member}");
        assert!(!is_member_kept(&member, ""), "{member}");
    }
}

#[test]
fn a_class_keeps_its_layout_and_its_traits() {
    for member in [
        "int x;",
        "int x : 3;",
        "int x = f(1), y();",
        "void (*x)(int);",
        "_Atomic(int) x;",
        "struct y { int a; } x;",
        "struct y *x;",
        "union { int x; };",
        "virtual void x() = 0;",
        "c(other);",
        "friend bool operator<(c, other) {}",
        "c(const c &) : a{1}, b(2) {}",
        "static_assert(sizeof(int) == 4);",
    ] {
        assert!(is_member_kept(member, ""), "{member}");
    }
    let text = preprocessed(
        "struct c { void x() {} ~c() {} explicit c(other); };",
        "c u;",
    );
    let unit = Library::new([&Outline::read(&text).unwrap()]).write(&[0], true);
    assert!(unit.contains("~c() {} explicit c(other);"), "{unit}");
}

#[test]
fn an_overload_for_an_unused_class_is_kept_only_where_it_may_be_called() {
    let is_kept = |other: &str, own: &str| {
        let system = format!("struct half {{}}; {other} void x(half); void v() {{ x(1); }}");
        let text = preprocessed(&system, own);
        let unit = Library::new([&Outline::read(&text).unwrap()]).write(&[0], true);
        unit.contains("void x(half);")
    };
    assert!(!is_kept("void x(float);", "int u = v;"));
    assert!(is_kept("void x(float);", "half u = v;"));
    assert!(is_kept("void x(float);", "int u = x(1);"));
    assert!(is_kept("", "int u = v;"));
    let elsewhere = "void x(float); namespace a { void x(half); } using a::x;";
    assert!(is_kept(elsewhere, "int u = v;"));
}

#[test]
fn a_member_that_a_library_has_compiled_is_left_to_the_linker() {
    let class = "template <class T> struct c { void x(); };";
    let compiled = format!("{class} extern template struct c<char>;");
    let (member, own) = ("void c<T>::x() {}", "int u = c<char>().x();");
    let plain = format!("template <class T> {member}");
    assert!(is_kept(class, &plain, own));
    assert!(!is_kept(class, &plain, "c<char> u;"));
    assert!(!is_kept(&compiled, &plain, own));
    assert!(is_kept(
        &compiled,
        &format!("template <class T> inline {member}"),
        own
    ));
}

#[test]
fn what_acts_without_being_named_is_kept() {
    for declaration in [
        "static Init set_up;",
        "using namespace a;",
        "static_assert(true);",
        "#pragma pack(1)",
        "bool operator==(code, code);",
        "template <class T> struct hash<T, typename trait<T>::type> {};",
        "template <int n, bool = n < 3> struct unreadable;",
    ] {
        let classes = "template <class> struct trait;";
        assert!(
            is_kept(classes, declaration, "hash<int> u;"),
            "{declaration}"
        );
    }
}

#[test]
fn a_file_clashes_where_a_unit_would_change_its_meaning() {
    let common = "int y1(); namespace std { struct stream; typedef stream text; void max(int); int size(); }";
    let more =
        "namespace std { struct stream {}; void max(long); void size(stream); } int sleep();";
    let other = preprocessed(&format!("{common}\n{more}"), "int a;");
    let clash = |own: &str| {
        let text = preprocessed(common, own);
        let outlines = [&text, &other].map(|text| Outline::read(text).unwrap());
        let library = Library::new(&outlines);
        assert_eq!(library.clash(1, &[0, 1]), None);
        library.clash(0, &[0, 1])
    };
    for own in [
        "int a, size; void f() { int y1 = std::size(); b.sleep(); }",
        "void f() {\n#pragma unroll\nfor (;;) asm(\"\"); int section; }",
        "namespace own { struct stream {}; }",
    ] {
        assert_eq!(clash(own), None, "{own}");
    }
    let name = String::from;
    for (own, expected) in [
        ("float a, y1;", Clash::Hides(name("y1"))),
        ("namespace { int y1; }", Clash::Hides(name("y1"))),
        ("void f() { extern int y1[]; }", Clash::Hides(name("y1"))),
        (
            "template <class T> void f(T t) { put(t); } void put(dim3);",
            Clash::Overloads(name("put")),
        ),
        ("void swap(dim3 &, dim3 &);", Clash::Overloads(name("swap"))),
        ("namespace std {}", Clash::Hides(name("std"))),
        ("using namespace std; int size;", Clash::Hides(name("size"))),
        ("int a = sleep();", Clash::Borrows(name("sleep"))),
        ("int a = std::max(1);", Clash::Borrows(name("max"))),
        ("std::text a;", Clash::Borrows(name("stream"))),
        ("extern \"C\" void f();", Clash::Unconfined(name("\"C\""))),
        ("asm(\"a:\");", Clash::Unconfined(name("asm"))),
        (
            "#pragma pack(1)",
            Clash::Unconfined(name("#pragma pack(1)")),
        ),
        (
            "__attribute__((used, section(\"s\"))) int a;",
            Clash::Unconfined(name("section")),
        ),
    ] {
        assert_eq!(clash(own), Some(expected), "{own}");
    }
}

#[test]
fn a_header_that_is_included_after_its_use_is_not_moved_before_it() {
    let text = preprocessed(
        "",
        "int a = sleep();\n# 1 \"/b.h\" 1\nint sleep();\n# 2 \"own.cu\" 2",
    );
    let outline = Outline::read(&text).unwrap();
    assert_eq!(
        Library::new([&outline]).clash(0, &[0]),
        Some(Clash::Borrows("sleep".into()))
    );
}

#[test]
fn each_file_gets_its_own_ptx_and_none_that_leans_on_anothers() {
    let [a, b, c, d] = [1, 10, 2, 3].map(namespace);
    let ptx = format!(
        ".version 8.4\n.func (.param .b32 result) helper()\n{{\n ret; // }}\n}}\n\
         .global .b8 $str[1] = {{0}};\n.shared .b8 common[4];\n.extern .shared .b8 _{b}smem[];\n\
         .entry _{a}k()\n{{\n call helper; mov.u64 %rd1, $str;\n}}\n.entry _{b}k()\n{{\n}}\n\
         .entry _{c}k()\n{{\n mov.u32 %r1, _{b}smem;\n}}\n.entry _{d}k()\n{{\n mov.u32 %r1, common;\n}}\n\
         .file 1 \"a{{.cu\"\n"
    );
    let modules = split_ptx(&ptx, &[1, 10, 2, 3]);
    let has = |module: usize| {
        let words = [".version", "ret;", "= {0}", "smem", ".file", &a, &b];
        words.map(|word| modules[module].as_ref().unwrap().contains(word))
    };
    assert_eq!(has(0), [true, true, true, false, true, true, false]);
    assert_eq!(has(1), [true, false, false, true, true, false, true]);
    assert_eq!(modules[2..], [None, None]);
    assert_eq!(without_namespaces(&format!("{a}::k<{b}::t>")), "k<t>");
}

#[test]
fn a_kernel_whose_shared_variables_come_from_two_scopes_is_not_taken_out() {
    let is_taken = |second: &str| {
        let own = namespace(0);
        let ptx = format!(
            ".entry {own}k()\n{{\n .shared .align 8 .b8 _ZZ1kvE2E1[8];\n .shared .u64 {second};\n}}\n"
        );
        split_ptx(&ptx, &[0])[0].is_some()
    };
    assert_eq!(
        ["_ZZ1kvE3bar", "_ZZ1kvE3bar_0", "_ZZ1fvE3bar", "bar"].map(is_taken),
        [true, true, false, false]
    );
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(9), failure_persistence: None, cases: 3000, ..Config::default() })]

    #[test]
    fn no_text_panics_and_no_word_of_a_files_own_is_lost(
        system in r#"(struct|enum|template|operator|using|namespace|extern|a|b|é|::|R"|"|'|\\|#|\n|[;{}()<>\[\],=~*1 ]){0,12};"#,
        own in r#"(struct |template |operator|using |z |é|::|"|\n|[;{}()<>,=*1 ]){0,12};"#,
    ) {
        split_ptx(&system, &[0]);
        for text in [preprocessed(&system, "int z;"), preprocessed("", &own)] {
            let Ok(outline) = Outline::read(&text) else { continue };
            let (start, rest) = text.split_at(text.rfind("# 1 \"own.cu\" 1").unwrap());
            if let Ok(start) = Outline::read(start) {
                let whole = |outline| Library::new([outline]).write(&[0], true);
                let continued = start.followed_by(rest).unwrap();
                prop_assert_eq!(whole(&continued), whole(&outline));
            }
            let library = Library::new([&outline, &outline]);
            library.clash(0, &[0, 1]);
            library.write(&[0, 1], true);
            if text == preprocessed("", &own) {
                prop_assert_eq!(library.write(&[0], true).matches('z').count(), own.matches('z').count());
            }
        }
    }
}
