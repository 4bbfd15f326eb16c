"""The layouts of the tables of measurements that other tools export."""
