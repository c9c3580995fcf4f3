-- The three tables that the example loads.
IF SCHEMA_ID('sales') IS NULL EXEC('CREATE SCHEMA sales');
IF SCHEMA_ID('stock') IS NULL EXEC('CREATE SCHEMA stock');

CREATE TABLE sales.Customers (
  CustomerID int NOT NULL PRIMARY KEY,
  Name nvarchar(100) NOT NULL,
  City varchar(50) NULL
);

CREATE TABLE sales.Orders (
  RowID bigint IDENTITY PRIMARY KEY,
  Order_ID int NOT NULL,
  Customer_ID int NOT NULL,
  Ordered date NOT NULL,
  Total decimal(9,2) NOT NULL,
  Status varchar(10) NOT NULL DEFAULT 'new',
  SourceFile nvarchar(260) NOT NULL,
  LoadedAt datetime2(0) NOT NULL
);

CREATE TABLE stock.Products (
  SKU varchar(20) NOT NULL PRIMARY KEY,
  Name nvarchar(100) NOT NULL,
  Price money NOT NULL
);
