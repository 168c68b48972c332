//! No number is rounded or lost in silence, whether it comes as text, in JSON or in TOML.

use cl_actors_service::{Client, Error, Request, Worker, parse_number, parse_rounding};
use serde_json::json;

use crate::pipelines::try_configured;
use crate::{Served, device, fails, output, scan};

#[test]
fn an_integer_type_takes_only_text_that_spells_one_of_its_values() {
    let long_one = format!("1{}e-300", "0".repeat(300));
    for (text, value) in [
        ("9007199254740993.0", 9007199254740993),
        ("9.007199254740993e15", 9007199254740993),
        ("-9223372036854775808.000", i64::MIN),
        ("+1200E-2", 12),
        (".5e1", 5),
        ("-0.0", 0),
        ("0e99999999999999", 0),
        (&long_one, 1),
    ] {
        assert_eq!(parse_number::<i64>(text), Ok(value), "{text}");
    }
    for text in ["1e-400", "1.0000000000000000001e0", "0.5", "1e19", "1e99999999999", "inf", "nan"]
    {
        fails(parse_number::<i64>(text), "invalid", "does not fit i64");
    }
    fails(parse_number::<u32>("-1"), "invalid", "does not fit u32");
    for text in ["", "--1", "1e", "0x10", "1.2.3"] {
        fails(parse_number::<i64>(text), "invalid", "is not a number");
    }
}

#[test]
fn a_float_type_rounds_once_and_never_to_zero_or_infinity() {
    // Through f64, this text would round to the tie between two f32, and then down.
    assert_eq!(parse_number::<f32>("1.00000005960464477539062500001"), Ok(1.0 + f32::EPSILON));
    assert_eq!(parse_number::<f32>("1e-45"), Ok(f32::from_bits(1)));
    assert_eq!(parse_number::<f64>("-inf"), Ok(f64::NEG_INFINITY));
    for text in ["1e-46", "-1e-400", "1e39"] {
        fails(parse_number::<f32>(text), "invalid", "does not fit f32");
    }
    assert_eq!(parse_rounding::<f32>("-016777217"), Ok((-16777216.0, true)));
    assert_eq!(parse_rounding::<f64>(&format!("1{}", "0".repeat(40))), Ok((1e40, true)));
    assert_eq!(parse_rounding::<f64>(&format!("{:.0}", 1e40)), Ok((1e40, false)));
    assert_eq!(parse_rounding::<f64>(&i128::MAX.to_string()), Ok((2f64.powi(127), true)));
}

#[tokio::test]
async fn json_numbers_keep_every_digit_or_are_refused() {
    let served = Served::with("").await;
    let ask = async |datatype: &str, value: &str, init: &str| {
        let input =
            format!(r#"{{"name":"values","datatype":"{datatype}","shape":[1],"data":[{value}]}}"#);
        let parameters = format!(r#"{{"inclusive":true,"init":{init}}}"#);
        served.infer("scan", format!(r#"{{"inputs":[{input}],"parameters":{parameters}}}"#)).await
    };
    for (datatype, value, init, sum) in [
        ("INT64", "0", "9007199254740993.0", json!(9007199254740993i64)),
        ("INT64", "9007199254740993.0", "1e3", json!(9007199254741993i64)),
        // Go writes the f32 123456792 so.
        ("FP32", "123456790", "0", json!(123456792.0)),
    ] {
        assert_eq!(ask(datatype, value, init).await.json()["outputs"][0]["data"][0], sum);
    }
    for (datatype, value, init, cause) in [
        ("INT64", "0", "1e-400", "i64 can hold"),
        ("INT64", "0", "1.00000000000000000001", "i64 can hold"),
        ("FP32", "0", "1e-60", "f32 can hold"),
        ("FP64", "0", "1e-400", "f64 can hold"),
        ("FP32", "1e-60", "0", "no FP32"),
        ("FP32", "16777217", "0", "no FP32"),
        ("FP64", "1e-400", "0", "no FP64"),
        ("INT64", "0", r#"1,"init":2"#, "twice"),
    ] {
        ask(datatype, value, init).await.refuses(400, cause);
    }
    let in_f32 = Request::new("scan").input("values", vec![0f32]);
    for request in [
        in_f32.clone().parameter("init", 1e-60),
        in_f32.parameter("init", "1e-60"),
        scan(vec![0]).parameter("init", 9007199254740992.0),
    ] {
        fails(served.client.call(request).await, "invalid", "can hold");
    }
}

/// Starts a scan of one zero from a value that `keys` give, with the parameter `p` by default.
async fn start_value(data_type: &str, default: &str, keys: &str) -> Result<String, Error> {
    let (_folder, settings) = try_configured(&format!(
        r#"
        [pipelines.own]
        inputs = [{{ name = "x", type = "{data_type}", shape = [1] }}]
        parameters = [{{ name = "p", type = "{data_type}", default = {default} }}]
        outputs = ["y"]
        steps = [{{ job = "scan", inputs.values = "x", outputs.scan = "y", {keys} }}]"#
    ))?;
    let client = Client::from(Worker::new(&device(), &settings)?);
    let answer = client.call(Request::new("own").input("x", vec![0])).await?;
    Ok(match data_type {
        "i64" => output::<i64>(Ok(answer), "y")[0].to_string(),
        _ => output::<f32>(Ok(answer), "y")[0].to_string(),
    })
}

#[tokio::test]
async fn toml_numbers_keep_every_digit_or_are_refused() {
    let from_p = "computed.init = 'p'";
    for (data_type, default, keys, value) in [
        ("i64", "9_007_199_254_740_993.0", from_p, "9007199254740993"),
        ("i64", "-1e18", from_p, "-1000000000000000000"),
        ("i64", "0", "parameters.init = +9007199254740993.0", "9007199254740993"),
        ("i64", "0", "computed.init = '9007199254740993.0'", "9007199254740993"),
        ("i64", "9007199254740993", "computed.init = 'p > 9007199254740992.0'", "1"),
        ("f32", "1.0000000000000000001", from_p, "1"),
        ("f32", "-inf", from_p, "-inf"),
        ("f32", "nan", "computed.init = 'max(1, p)'", "NaN"),
    ] {
        assert_eq!(start_value(data_type, default, keys).await.as_deref(), Ok(value), "{keys}");
    }
    for (data_type, default, keys, cause) in [
        ("i64", "1e-400", from_p, "1e-400 does not fit"),
        ("i64", "1.0000000000000000001", from_p, "does not fit i64"),
        ("i64", "9007199254740993", "computed.init = 'p * 1.0'", "i64 can hold"),
        ("f32", "1e-60", from_p, "f32 cannot hold"),
        ("f32", "0", "parameters.init = 1e-400", "f32 can hold"),
        ("f32", "0", "computed.init = '1 / p'", "divides by zero"),
        ("f32", "0", "computed.init = '1 % p'", "divides by zero"),
        ("f32", "0", "computed.init = 'ceil_div(1, p)'", "divides by zero"),
        ("f32", "1e30", "computed.init = 'p * 1e300'", "overflows"),
        ("f32", "1e-30", "computed.init = 'p * 1e-300'", "underflows"),
    ] {
        fails(start_value(data_type, default, keys).await, "invalid", cause);
    }
}
