//! Any text, through each tokenizer.json in the folder that `MODELS` names.
#![no_main]

use std::sync::{LazyLock, Mutex};

use spanloom_core::{Engine, Scratch, spec::Spec};

static MODELS: LazyLock<Vec<(Engine, Mutex<Scratch>)>> = LazyLock::new(|| {
    let folder = std::fs::read_dir(std::env::var("MODELS").expect("MODELS must name a folder")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let load = |path| Engine::new(Spec::from_json(&std::fs::read_to_string(path).unwrap()).unwrap()).unwrap();
    paths.into_iter().map(|path| (load(path), Mutex::default())).collect()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let [model, choice, text @ ..] = data {
        let (engine, scratch) = &MODELS[usize::from(*model) % MODELS.len()];
        spanloom_fuzz::compare_paths(engine, &String::from_utf8_lossy(text), *choice, &mut scratch.lock().unwrap());
    }
});
