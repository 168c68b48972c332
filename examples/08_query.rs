//! A query over several columns, with no kernel of its own. The columns stay on the device, and a new
//! region or threshold builds nothing.

use cl_actors::ComputeSystem;
use cl_actors_arrays::formula::{Array, Formula, Scalar};

const ROWS: usize = 1_000_000;

type Sales = (Array<u8>, Array<f32>, Array<i32>);

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;

    // SELECT count(*), sum(price * amount), max(price * amount), avg(amount)
    // FROM sales WHERE region = ? AND price >= ?
    let query =
        Formula::new(|(region, price, amount): Sales, wanted: Scalar<u8>, least: Scalar<f32>| {
            let rows = region.eq(wanted) & price.ge(least);
            let revenue = (price * amount.cast()).filter(rows);
            (revenue.len(), revenue.sum(), revenue.max(), amount.filter(rows).mean())
        });
    let query = query.spawn(&device).await?;
    println!("the query became: {:#?}", query.explain());
    assert_eq!(query.explain().len(), 1);

    let region = Vec::from_iter((0..ROWS).map(|row| (row % 4) as u8));
    let price = Vec::from_iter((0..ROWS).map(|row| (row % 13) as f32 / 10.0));
    let amount = Vec::from_iter((0..ROWS).map(|row| (row % 7) as i32));
    let sales = (
        device.upload(region.clone()).await?.share(),
        device.upload(price.clone()).await?.share(),
        device.upload(amount).await?.share(),
    );

    // A stage can have its inputs on the device, and its results on the host.
    let ask = query.pipeline::<_, (i64, f32, f32, f64)>();
    for (wanted, least) in [(0, 0.7), (3, 1.1)] {
        let (rows, revenue, largest, mean_amount) =
            ask.send((sales.clone(), wanted, least)).await?;
        println!(
            "region {wanted}, from {least}: {rows} sales of {mean_amount:.2} pieces bring {revenue}, at most {largest}"
        );
        let expected =
            (0..ROWS).filter(|&row| region[row] == wanted && price[row] >= least).count();
        assert_eq!(rows, expected as i64);
    }
    Ok(())
}
