//! What a hook asks of the host and of other hooks arrives as it was meant.
#![forbid(unsafe_code)]
use std::path::{Path, PathBuf};

use sslrun::{host, Method, MutableTensors, Result, Run, Secret, Tensor, Test, Value};

type Mix = fn(bool, i64, f64, String) -> Vec<Value<'static>>;
type Look = fn(Tensor<'static>, Vec<u8>, Vec<f64>);
type Reversed = (Vec<u8>, Vec<(f64, String)>);

#[derive(Default)]
struct Asker {
    flag: bool,
    count: i64,
    mode: String,
    file: PathBuf,
    token: Secret,
    counts: Vec<i64>,
    shares: Vec<f64>,
    words: Vec<String>,
    files: Vec<PathBuf>,
    weights: MutableTensors,
    mix: Method<Mix>,
    look: Method<Look>,
    perhaps: Method<fn() -> i64>,
    log: host::Log,
    freeze: host::Freeze,
    save_tensors: host::SaveTensors,
    hooks: host::Hooks,
}

impl Asker {
    fn options(&self, _: &Run) -> Result<String> {
        let Asker { flag, count, mode, file, token, counts, shares, words, files, .. } = self;
        Ok(format!(
            "{flag} {count} {mode} {file:?} {token:?} {} {counts:?} {shares:?} {words:?} {files:?}",
            token.text()
        ))
    }

    fn reverse(&self, _: &Run, bytes: Vec<u8>, pairs: Vec<(String, f64)>) -> Result<Reversed> {
        Ok((bytes.into_iter().rev().collect(), pairs.into_iter().map(|(name, value)| (value, name)).collect()))
    }

    fn say(&self, run: &Run, bytes: Vec<u8>) -> Result {
        self.log.call(run, &String::from_utf8(bytes)?)
    }

    fn on_start(&mut self, run: &mut Run) -> Result {
        let answer = self.mix.call(run, true, 2, 0.5, "text")?;
        self.log.call(run, &format!("{} {}", answer[0].get::<i64>()?, answer[1].get::<String>()?))?;
        self.look.call(run, self.weights.one(run)?, b"abc".as_slice(), &self.shares)
    }

    fn on_step(&mut self, run: &mut Run) -> Result {
        self.freeze.call(run, &self.weights, true)?;
        self.save_tensors.call(run, &self.weights, Path::new("weights.safetensors"))?;
        self.log.call(run, &self.hooks.call(run)?[0].2)
    }

    fn on_eval(&mut self, run: &mut Run) -> Result {
        self.log.call(run, &self.perhaps.is_linked().to_string())?;
        let answer = self.perhaps.call(run)?;
        self.log.call(run, &answer.to_string())
    }

    fn on_end(&mut self, run: &mut Run) -> Result {
        let folder = run.out_dir().display();
        self.log.call(run, &format!("{} {} {} {folder} {}", run.instance(), run.caller(), run.detail(), run.step))
    }
}

sslrun::hook! {
    Asker, "asker", "1.0.0", "Asks for one of everything.",
    option(flag, "yes", ""),
    option(count, "3", "").min("1").max("9"),
    option(mode, "fast", "").choices("fast, slow"),
    option(file, "/a/file", ""),
    option(token, "", "").required(),
    option(counts, "1, 2", ""),
    option(shares, "0.25", ""),
    option(words, "", ""),
    option(files, "/one, /two", ""),
    option(weights, "parameters.*", ""),
    requires(mix), requires(look), optional(perhaps),
    requires(log), requires(freeze), requires(save_tensors), requires(hooks),
    provides(options, fn() -> String),
    provides(reverse, fn(Vec<u8>, Vec<(String, f64)>) -> Reversed),
    provides(say, fn(Vec<u8>)),
    on(on_start), on(on_step), on(on_eval), on(on_end),
}

fn asker() -> Result<Test> {
    let mut test = Test::new::<Asker>()?;
    test.option("token", "hush")?;
    test.set_floats("parameters.weight", &[1.0, 2.0], &[2])?;
    Ok(test)
}

#[test]
fn options_arrive_with_their_types() -> Result {
    let mut test = asker()?;
    test.option("words", "a, b")?;
    let expected = r#"true 3 fast "/a/file" Secret(..) hush [1, 2] [0.25] ["a", "b"] ["/one", "/two"]"#;
    assert_eq!(test.call::<String>("options", &[])?, expected);
    Ok(())
}

#[test]
fn the_limits_of_an_option_reach_the_host() -> Result {
    for (name, text) in [("count", "0"), ("count", "10"), ("mode", "medium")] {
        assert!(asker()?.option(name, text).unwrap_err().to_string().contains(name));
    }
    assert!(Test::new::<Asker>()?.fire("on_end").unwrap_err().to_string().contains("token"));
    Ok(())
}

#[test]
fn a_method_gets_its_arguments_and_gives_its_result() -> Result {
    let mut test = asker()?;
    test.answer("mix", (7, "seven"))?;
    test.fire("on_start")?;
    let expected = "mix(true, 2, 0.5, \"text\")\nhost.log(\"7 seven\")\nlook(parameters.weight, <3 bytes>, [0.25])\n";
    assert_eq!(test.calls(), expected);
    Ok(())
}

#[test]
fn an_item_of_another_type_is_an_error() -> Result {
    let mut test = asker()?;
    test.answer("mix", ("seven", 7))?;
    assert!(test.fire("on_start").unwrap_err().to_string().contains("a value is not of type i64"));
    Ok(())
}

#[test]
fn a_provided_method_takes_and_gives_bytes_and_nested_lists() -> Result {
    let result: Reversed = asker()?.call("reverse", &[&vec![1_u8, 0, 3], &vec![("loss", 0.5)]])?;
    assert_eq!(result, (vec![3, 0, 1], vec![(0.5, "loss".to_string())]));
    Ok(())
}

#[test]
fn a_service_takes_handles_and_gives_lists() -> Result {
    let mut test = asker()?;
    test.answer("host.hooks", vec![("mine", "asker", "1.0.0", "digest")])?;
    test.fire("on_step")?;
    let calls = test.calls();
    assert!(calls.starts_with("host.freeze(<handle>, true)\nhost.save_tensors(<handle>, \"weights.safetensors\")\n"));
    assert!(calls.ends_with("host.log(\"1.0.0\")\n"));
    Ok(())
}

#[test]
fn an_optional_method_says_whether_it_is_linked() -> Result {
    let mut test = asker()?;
    assert!(test.fire("on_eval").unwrap_err().to_string().contains("no hook provides"));
    assert_eq!(test.calls(), "host.log(\"false\")\n");

    let mut test = asker()?;
    test.answer("perhaps", 5)?;
    test.fire("on_eval")?;
    assert_eq!(test.calls(), "host.log(\"true\")\nperhaps()\nhost.log(\"5\")\n");
    Ok(())
}

#[test]
fn text_with_a_nul_is_refused_and_not_cut_short() -> Result {
    let mut test = asker()?;
    assert!(test.call::<()>("say", &[&b"a\0b".to_vec()]).unwrap_err().to_string().contains("NUL"));
    assert_eq!(test.calls(), "");
    Ok(())
}

#[test]
fn a_handler_sees_where_the_run_stands() -> Result {
    let mut test = asker()?;
    test.run().step = 42;
    test.set_detail("stopped")?;
    test.set_out_dir(Path::new("/out"))?;
    test.fire("on_end")?;
    assert_eq!(test.calls(), "host.log(\"asker host stopped /out 42\")\n");
    Ok(())
}
