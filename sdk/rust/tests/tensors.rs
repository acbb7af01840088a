//! Tensors, metrics and knobs.
use sslrun::{host, Copies, Knob, MutableTensors, Reads, Result, Run, Tensors, Test, Writes};

#[derive(Default)]
struct Editor {
    written: MutableTensors,
    read: Tensors,
    average: Copies,
    score: Reads,
    result: Writes,
    rate: Knob,
    lerp: host::Lerp,
    norm: host::Norm,
    add_loss: host::AddLoss,
}

impl Editor {
    fn on_backward(&mut self, run: &mut Run) -> Result {
        let (written, read) = (self.written.edit(run)?[0], self.read.one(run)?);
        let (written, [read]) = written.floats_mut_with(run, [read])?;
        written.iter_mut().zip(read).for_each(|(sum, term)| *sum += term);
        Ok(())
    }

    fn on_loss(&mut self, run: &mut Run) -> Result {
        let tensor = self.read.one(run)?;
        let gradient: Vec<f32> = tensor.floats(run)?.iter().map(|x| 2.0 * x).collect();
        self.add_loss.call(run, tensor, 25.0, &gradient)
    }

    fn on_update(&mut self, run: &mut Run) -> Result {
        self.average.edit(run)?[0].floats_mut(run)?.fill(0.0);
        self.lerp.call(run, &self.average, &self.read, 0.5)?;
        self.result.set(run, self.norm.call(run, &self.average)?)
    }

    fn on_eval(&mut self, run: &mut Run) -> Result {
        self.rate.set(run, self.score.get(run)?.map_or(0.125, |score| score.value * score.step as f64))
    }

    fn describe(&self, run: &Run) -> Result<String> {
        let tensor = self.read.one(run)?;
        let layout = (tensor.shape(), tensor.strides(), tensor.is_row_major(), tensor.whole_shape());
        Ok(format!("{} {layout:?} {:?}", tensor.name(), tensor.ints(run)?))
    }
}

sslrun::hook! {
    Editor, "editor", "1.0.0", "Reads and writes tensors.",
    option(written, "gradients.weight", ""),
    option(read, "parameters.weight", ""),
    option(average, "parameters.weight", ""),
    option(score, "knn/top1", ""),
    option(result, "result", "").rare(),
    option(rate, "lr", ""),
    requires(lerp), requires(norm), requires(add_loss),
    provides(describe, fn() -> String),
    on(on_backward), on(on_loss), on(on_update), on(on_eval),
}

fn editor(read: &str) -> Result<Test> {
    let mut test = Test::new::<Editor>()?;
    test.option("read", read)?;
    test.set_floats("parameters.weight", &[3.0, 4.0], &[2])?;
    test.set_floats("gradients.weight", &[10.0, 20.0], &[2])?;
    test.set_ints("samples.index", &[1, 2, 3, 4, 5, 6], &[2, 3])?;
    Ok(test)
}

fn failure(result: Result) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn a_write_changes_the_run() -> Result {
    let mut test = editor("parameters.weight")?;
    test.fire("on_backward")?;
    assert_eq!(test.floats("gradients.weight")?, [13.0, 24.0]);
    Ok(())
}

#[test]
fn a_tensor_cannot_be_read_while_it_is_written() -> Result {
    let mut test = editor("gradients.weight")?;
    assert!(failure(test.fire("on_backward")).contains("gradients.weight cannot be read while gradients.weight is"));
    assert_eq!(test.floats("gradients.weight")?, [10.0, 20.0]);
    Ok(())
}

#[test]
fn elements_are_never_taken_for_the_other_type() -> Result {
    assert!(failure(editor("samples.index")?.fire("on_backward")).contains("samples.index does not hold float32"));
    assert!(failure(editor("parameters.weight")?.call::<String>("describe", &[]).map(drop)).contains("hold int64"));
    Ok(())
}

#[test]
fn a_tensor_tells_its_layout() -> Result {
    let description: String = editor("samples.index")?.call("describe", &[])?;
    assert_eq!(description, "samples.index ([2, 3], [3, 1], true, [2, 3]) [1, 2, 3, 4, 5, 6]");
    Ok(())
}

#[test]
fn one_refuses_a_selection_of_two() -> Result {
    assert!(failure(editor("*.weight")?.fire("on_loss")).contains("expected one tensor at this event, found"));
    Ok(())
}

#[test]
fn a_loss_term_carries_its_gradient() -> Result {
    let mut test = editor("parameters.weight")?;
    test.fire("on_loss")?;
    assert_eq!(test.floats("added.loss")?, [25.0]);
    assert_eq!(test.floats("added.parameters.weight")?, [6.0, 8.0]);
    Ok(())
}

#[test]
fn copies_change_and_their_originals_do_not() -> Result {
    let mut test = editor("parameters.weight")?;
    test.fire("on_update")?;
    assert_eq!(test.metric("result"), 2.5);
    assert_eq!(test.floats("parameters.weight")?, [3.0, 4.0]);
    Ok(())
}

#[test]
fn a_metric_has_no_reading_until_it_is_written() -> Result {
    let mut test = editor("parameters.weight")?;
    test.fire("on_eval")?;
    assert_eq!(test.factor("lr"), 0.125);
    test.run().step = 3;
    test.set_metric("knn/top1", 0.25)?;
    test.fire("on_eval")?;
    assert_eq!(test.factor("lr"), 0.75);
    Ok(())
}

#[test]
fn the_hosts_refusal_is_the_hooks_error() -> Result {
    let mut test = editor("parameters.weight")?;
    test.set_metric("knn/top1", -1.0)?;
    assert!(failure(test.fire("on_eval")).contains("-1"));
    Ok(())
}

#[test]
fn a_shape_must_fit_its_values() -> Result {
    assert!(failure(editor("loss")?.set_floats("loss", &[1.0], &[2])).contains("does not fit"));
    assert!(failure(editor("loss")?.set_ints("loss", &[1], &[-1, -1])).contains("does not fit"));
    Ok(())
}
