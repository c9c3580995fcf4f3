rules:
  - {match: orders, skipFooter: 1, maxBadRows: 1, types: {Price: "decimal(9,2)"}, audit: {loadTime: loaded}}
  - {match: prices_*, mode: snapshot}
