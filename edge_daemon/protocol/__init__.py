"""All that passes between an ear and the sensor."""
